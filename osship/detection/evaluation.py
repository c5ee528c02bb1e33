"""COCO average precision for a single class."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def _dataset(images: Sequence[tuple[ArrayLike, ArrayLike | None]]) -> COCO:
    """Index each image's boxes and optional scores. `COCO.loadRes` would reject an empty list."""
    annotations: list[dict[str, Any]] = []
    for image_id, (boxes, scores) in enumerate(images):
        corners = np.asarray(boxes, float).reshape(-1, 4)
        ranks = np.ones(len(corners)) if scores is None else np.asarray(scores, float)
        if len(ranks) != len(corners):
            raise ValueError(f"image {image_id} has {len(corners)} boxes but {len(ranks)} scores")
        for (x0, y0, x1, y1), score in zip(corners.tolist(), ranks.tolist(), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,  # COCOeval reads an id of 0 as "unmatched".
                    "image_id": image_id,
                    "category_id": 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "area": (x1 - x0) * (y1 - y0),
                    "iscrowd": 0,
                    "score": score,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image_id} for image_id in range(len(images))],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def evaluate(
    truth: Sequence[ArrayLike], detections: Sequence[tuple[ArrayLike, ArrayLike]]
) -> dict[str, float | None]:
    """Score each image's detections, boxes (M, 4) and scores (M,), against its true boxes (N, 4).

    Boxes are x0, y0, x1, y1 in pixels, and an image's 100 best detections count. Values are in
    percent, or None where there is no true box to find. `ap20`, `ap50` and `ap75` are taken at one
    IoU; `ap` and the three size classes (split at areas of 32² and 96²) average IoU 0.5 to 0.95.
    """
    if len(truth) != len(detections):
        raise ValueError(f"got truth for {len(truth)} images but detections for {len(detections)}")
    with contextlib.redirect_stdout(io.StringIO()):
        run = COCOeval(_dataset([(boxes, None) for boxes in truth]), _dataset(detections), "bbox")
        run.params.iouThrs = np.r_[0.2, run.params.iouThrs]
        run.params.maxDets = [100]
        run.evaluate()
        run.accumulate()

    def average(low: float, high: float, size: str = "all") -> float | None:
        ious = run.params.iouThrs.round(2)
        area = run.params.areaRngLbl.index(size)
        precision = run.eval["precision"][(low <= ious) & (ious <= high), :, 0, area, 0]
        return 100 * float(precision.mean()) if (precision >= 0).all() else None

    return {
        "ap": average(0.5, 0.95),
        "ap50": average(0.5, 0.5),
        "ap75": average(0.75, 0.75),
        "ap20": average(0.2, 0.2),
        "ap_small": average(0.5, 0.95, "small"),
        "ap_medium": average(0.5, 0.95, "medium"),
        "ap_large": average(0.5, 0.95, "large"),
    }
