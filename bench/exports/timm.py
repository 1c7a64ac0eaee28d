"""Exports of the `timm` classifiers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from timm.utils.onnx import onnx_export

from exports.case import Case, package, pictures_in, stretched
from exports.seeding import seed

SIZE = (224, 224)


def classifier(name: str, trained: bool = False, **options: Any) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        model = timm.create_model(name, pretrained=trained, exportable=True).eval()
        batch = stretched(pictures_in(path.parent).values(), SIZE, "imagenet")
        if not trained:
            seed(model, batch, {})
        onnx_export(model, str(path), torch.from_numpy(batch[:1]), **options)
        return Case(package("timm"), SIZE, "imagenet", trained)

    return export


EXPORTS = {
    "resnet18": classifier("resnet18.a1_in1k", trained=True),
    "mobilenetv2": classifier("mobilenetv2_100"),
    "mobilenetv3": classifier("mobilenetv3_large_100"),
    "efficientnet-b0": classifier("efficientnet_b0"),
    "efficientnet-b0-same-padding": classifier("tf_efficientnet_b0"),
}
