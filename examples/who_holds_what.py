"""Print events as they start and end: python examples/who_holds_what.py clip.mp4"""

import sys

import hoiedge

pipeline = hoiedge.Pipeline(predicates=["hold", "carry", "watch"])
events = hoiedge.EventTracker(
    on_start=lambda event: print("start", event),
    on_end=lambda event: print("end  ", event),
)
for result in pipeline.run(sys.argv[1]):
    events.update(result)
events.close()
