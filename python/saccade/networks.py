"""Networks at work on pictures that are already in memory."""

from collections.abc import Sequence
from typing import Any, Protocol, overload

from saccade import _native
from saccade._settings import Path, configure
from saccade.results import Attribute, Result


class Picture(Protocol):
    """A numpy array or a DLPack tensor of uint8: (height, width, 3) or (3, height, width)."""

    def __dlpack_device__(self) -> tuple[Any, int]: ...


class Model:
    """A detector: a name from the catalog, or an ONNX file.

    The keywords are a config's keys, such as `device`, `confidence`, `classes`, `tiles` and
    `transfer`. They beat those of the file `config`. Any thread may call it.
    """

    def __init__(self, model: Path | None = None, *, config: Path | None = None, **keys: object):
        self._native = _native.Model(configure(config, model, [], keys))
        self.labels: list[str] = self._native.labels()
        self.device: str = self._native.device()

    @overload
    def __call__(self, pictures: Sequence[Picture], *, bgr: bool = False) -> list[Result]: ...
    @overload
    def __call__(self, pictures: Picture, *, bgr: bool = False) -> Result | Any: ...
    def __call__(self, pictures: object, *, bgr: bool = False) -> Result | list[Result]:
        """A result for one picture, or a list for a list or a batch. Set `bgr` for OpenCV's."""
        found, is_single = self._native.predict(pictures, bgr)
        return Result(found[0]) if is_single else [Result(each) for each in found]


class Classifier:
    """A second stage of any task, for whole pictures: it classifies, reads text or embeds.

    The keywords are those of an entry of `classifiers`, such as `task`, `labels` and `alphabet`.
    """

    def __init__(
        self,
        path: Path,
        *,
        device: str | None = None,
        pipeline: dict[str, object] | None = None,
        **keys: object,
    ):
        entry = {**keys, "name": "classifier", "path": path}
        settings = {"classifiers": [entry], "device": device, "pipeline": pipeline}
        self._native = _native.Classifier(configure(None, None, [], settings), "classifier")
        self.labels: list[str] = self._native.labels()
        self.device: str = self._native.device()

    @overload
    def __call__(
        self, pictures: Sequence[Picture], *, bgr: bool = False
    ) -> list[Attribute | None]: ...
    @overload
    def __call__(self, pictures: Picture, *, bgr: bool = False) -> Attribute | Any: ...
    def __call__(
        self, pictures: object, *, bgr: bool = False
    ) -> Attribute | list[Attribute | None] | None:
        """As a Model. None stands for an answer that does not reach `confidence`."""
        found, is_single = self._native.predict(pictures, bgr)
        answers = [None if fields is None else Attribute(**fields) for fields in found]
        return answers[0] if is_single else answers
