from dataclasses import replace

import numpy as np
import pytest

from hoiedge import UsageError, from_supervision, to_supervision
from tests.sources.servers import RIDING

sv = pytest.importorskip("supervision")
FRAME = np.zeros((180, 320, 3), np.uint8)


@pytest.mark.parametrize("entities", [RIDING, ()])
def test_results_go_to_supervision_and_come_back_as_tracks(pipeline, entities):
    result = pipeline.stream().push(FRAME, 0, entities)
    detections = to_supervision(result)
    assert from_supervision(detections) == entities
    assert pipeline.stream().push(FRAME, 0, from_supervision(detections)) == result
    drawn = sv.LabelAnnotator().annotate(FRAME.copy(), detections, list(detections["doing"]))
    assert sv.BoxAnnotator().annotate(drawn, detections).any() == bool(entities)
    assert all("ride bicycle#2" in doing for doing in detections["doing"][:1])


def test_class_numbers_follow_the_callers_list(pipeline):
    classes = ["Sports Ball", "Bicycle", "Person"]
    detections = to_supervision(pipeline.stream().push(FRAME, 0, RIDING), classes)
    assert detections.class_id.tolist() == [2, 1]
    bare = replace(detections, data={}, tracker_id=np.array([7, -1]))
    assert [str(entity) for entity in from_supervision(bare, classes)] == ["person#7"]
    for wrong, names, message in [
        (bare, None, "no class names"),
        (bare, classes[:2], "class_id 2"),
        (replace(detections, tracker_id=None), None, "tracker"),
    ]:
        with pytest.raises(UsageError, match=message):
            from_supervision(wrong, names)
