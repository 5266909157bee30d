"""Activities and objects that users name in their own words."""
