"""Reading result lines, tables, tracks and labelled data sets."""
