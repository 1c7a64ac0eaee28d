"""Exports of the `transformers` models, with the boxes that its image processors find."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers

from exports.case import (
    Case,
    Pixels,
    detections,
    feed,
    open_session,
    package,
    pictures_in,
    stretched,
    without_coco_gaps,
)
from exports.seeding import QUERY_HEADS, Fit, seed

OUTPUTS = ["logits", "pred_boxes"]


def _rt_detr_r18() -> Any:
    backbone = transformers.RTDetrResNetConfig(
        depths=[2, 2, 2, 2],
        hidden_sizes=[64, 128, 256, 512],
        layer_type="basic",
        out_indices=[2, 3, 4],
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_labels=80,
    )
    return transformers.RTDetrForObjectDetection(config)


def _rt_detr_r50() -> Any:
    return transformers.RTDetrForObjectDetection(transformers.RTDetrConfig(num_labels=80))


def _d_fine_n() -> Any:
    backbone = transformers.HGNetV2Config(
        hidden_sizes=[64, 256, 512, 1024],
        stem_channels=[3, 16, 16],
        stage_in_channels=[16, 64, 256, 512],
        stage_mid_channels=[16, 32, 64, 128],
        stage_out_channels=[64, 256, 512, 1024],
        stage_num_blocks=[1, 1, 2, 1],
        stage_numb_of_layers=[3, 3, 3, 3],
        use_learnable_affine_block=True,
        out_indices=[3, 4],
    )
    config = transformers.DFineConfig(
        backbone_config=backbone,
        encoder_in_channels=[512, 1024],
        feat_strides=[16, 32],
        encoder_hidden_dim=128,
        encoder_ffn_dim=512,
        encode_proj_layers=[1],
        hidden_expansion=0.34,
        depth_mult=0.5,
        d_model=128,
        decoder_in_channels=[128, 128],
        decoder_ffn_dim=512,
        decoder_layers=3,
        decoder_n_points=[6, 6],
        num_feature_levels=2,
        num_labels=80,
    )
    return transformers.DFineForObjectDetection(config)


def _rf_detr_nano() -> Any:
    backbone = transformers.RfDetrDinov2Config(
        hidden_size=384,
        num_attention_heads=6,
        image_size=384,
        patch_size=16,
        num_windows=2,
        out_indices=[3, 6, 9, 12],
    )
    config = transformers.RfDetrConfig(backbone_config=backbone, decoder_layers=2, num_labels=91)
    return transformers.RfDetrForObjectDetection(config)


def _detr_r50() -> Any:
    return transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")


@dataclass(frozen=True)
class Detector:
    build: Callable[[], Any]
    processor: str
    size: tuple[int, int]
    pixels: Pixels
    confidence: float
    heads: dict[str, Fit] = field(default_factory=dict)  # Empty for a trained model.

    def model(self, folder: Path) -> Any:
        torch.manual_seed(0)
        model = self.build().eval()
        if self.heads:
            seed(model, stretched(pictures_in(folder).values(), self.size, self.pixels), self.heads)
        return model

    def describe(self, path: Path) -> Case:
        processor = getattr(transformers, self.processor)()
        session = open_session(path)
        boxes = {}
        for name, picture in pictures_in(path.parent).items():
            # The processors antialias, which Saccade does not for pictures as small as these.
            outputs = session.run(
                OUTPUTS, feed(session, stretched([picture], self.size, self.pixels))
            )
            logits, centred = map(torch.from_numpy, outputs)
            found = processor.post_process_object_detection(
                SimpleNamespace(logits=logits, pred_boxes=centred),
                threshold=self.confidence,
                target_sizes=[picture.shape[:2]],
            )[0]
            boxes[name] = detections(found["labels"], found["scores"], found["boxes"])
            if logits.shape[-1] >= 91:
                boxes[name] = without_coco_gaps(boxes[name])
        seeded = bool(self.heads)
        maker = package("transformers")
        return Case(maker, self.size, self.pixels, not seeded, seeded, self.confidence, boxes)


RT_DETR = Detector(_rt_detr_r18, "RTDetrImageProcessor", (640, 640), "unit", 0.25, QUERY_HEADS)
D_FINE = Detector(_d_fine_n, "RTDetrImageProcessor", (640, 640), "unit", 0.25, QUERY_HEADS)
RF_DETR = Detector(_rf_detr_nano, "RfDetrImageProcessor", (384, 384), "imagenet", 0.25, QUERY_HEADS)
DETR = Detector(_detr_r50, "DetrImageProcessor", (800, 608), "imagenet", 0.7)


# Writes a model, given a batch for it and the names of the outputs that matter.
Writer = Callable[[Any, Path, Any, list[str]], None]


def packaged(model: Any, path: Path, batch: Any, _: list[str]) -> None:
    """The package's own exporter, built on PyTorch's newer one. It keeps every output."""
    # Imported here, so that the other exports work with older releases too.
    import onnx_ir
    from transformers.exporters.exporter_onnx import OnnxConfig, OnnxExporter

    exported = OnnxExporter().export(model, {"pixel_values": batch}, config=OnnxConfig())
    onnx_ir.save(exported.program, path)


def traced(open_batch: bool = False) -> Writer:
    """PyTorch's older exporter, which made most of the files in use."""

    def write(model: Any, path: Path, batch: Any, outputs: list[str]) -> None:
        forward = model.forward
        model.forward = lambda pixels: operator.itemgetter(*outputs)(forward(pixels))
        torch.onnx.export(
            model,
            (batch,),
            path,
            input_names=["pixel_values"],
            output_names=outputs,
            dynamic_axes={"pixel_values": {0: "batch_size"}} if open_batch else None,
            opset_version=17,
            dynamo=False,
        )

    return write


class Outputs(torch.nn.Module):  # type: ignore[misc]
    """A detector that gives only what its file does."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Any) -> Any:
        return operator.itemgetter(*OUTPUTS)(self.model(pixels))


def _first_picture(folder: Path, size: tuple[int, int], pixels: Pixels) -> Any:
    return torch.from_numpy(stretched(pictures_in(folder).values(), size, pixels)[:1])


def detector(kind: Detector, write: Writer) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        batch = _first_picture(path.parent, kind.size, kind.pixels)
        write(kind.model(path.parent), path, batch, OUTPUTS)
        return kind.describe(path)

    return export


def vit(write: Writer) -> Callable[[Path], Case]:
    def export(path: Path) -> Case:
        model = transformers.ViTForImageClassification.from_pretrained(
            "google/vit-base-patch16-224"
        )
        case = Case(package("transformers"), (224, 224), "signed", trained=True)
        write(model.eval(), path, _first_picture(path.parent, case.size, case.pixels), ["logits"])
        return case

    return export


EXPORTS = {
    "rtdetr-r18-transformers": detector(RT_DETR, traced()),
    "rtdetr-r18-transformers-dynamo": detector(RT_DETR, packaged),
    "rtdetr-r50-transformers": detector(replace(RT_DETR, build=_rt_detr_r50), traced()),
    "dfine-n-transformers": detector(D_FINE, traced()),
    "dfine-n-transformers-dynamic": detector(D_FINE, traced(open_batch=True)),
    "dfine-n-transformers-dynamo": detector(D_FINE, packaged),
    "rfdetr-nano-transformers-dynamo": detector(RF_DETR, packaged),
    "detr-r50-transformers": detector(DETR, traced()),
    "detr-r50-transformers-dynamo": detector(DETR, packaged),
    "vit-base": vit(traced(open_batch=True)),
    "vit-base-dynamo": vit(packaged),
}

MODULES = {"rtdetr-r18-transformers": lambda folder: Outputs(RT_DETR.model(folder))}
