"""Exports of the `timm` classifiers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import timm
import torch
from timm.utils.onnx import onnx_export

from exports.case import Case, package, pictures_in, stretched
from exports.seeding import seed

SIZE = (224, 224)


@dataclass(frozen=True)
class Classifier:
    name: str
    trained: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def module(self, folder: Path, exportable: bool = False) -> Any:
        """The same weights each time. An exportable one does without PyTorch's fused attention."""
        torch.manual_seed(0)
        model = timm.create_model(self.name, self.trained, exportable=exportable, **self.options)
        if not self.trained:
            seed(model, stretched(pictures_in(folder).values(), SIZE, "imagenet"), {})
        return model.eval()

    def __call__(self, path: Path) -> Case:
        batch = stretched(pictures_in(path.parent).values(), SIZE, "imagenet")
        model = self.module(path.parent, exportable=True)
        onnx_export(model, str(path), torch.from_numpy(batch[:1]))
        return Case(package("timm"), SIZE, "imagenet", self.trained)


EXPORTS = {
    "resnet18": Classifier("resnet18.a1_in1k", trained=True),
    "resnet50": Classifier("resnet50"),
    "regnety-016": Classifier("regnety_016"),
    "mobilenetv2": Classifier("mobilenetv2_100"),
    "mobilenetv3": Classifier("mobilenetv3_large_100"),
    "efficientnet-b0": Classifier("efficientnet_b0"),
    "efficientnet-b0-same-padding": Classifier("tf_efficientnet_b0"),
    "convnext-t": Classifier("convnext_tiny", options={"ls_init_value": 0.1}),
    "swin-t": Classifier("swin_tiny_patch4_window7_224"),
    "vit-b": Classifier("vit_base_patch16_224"),
    "dinov2-s": Classifier("vit_small_patch14_dinov2", options={"img_size": SIZE[0]}),
}

MODULES = {name: classifier.module for name, classifier in EXPORTS.items()}
