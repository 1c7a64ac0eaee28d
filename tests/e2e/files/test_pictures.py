"""Still pictures are read as photo tools read them, and interlaced video without its combing."""

import os
import shutil
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import field_clips
import records
from boxes import iou
from field_clips import HEIGHT, WIDTH

BOX = field_clips.box_at(0)
UPRIGHT = Image.fromarray(field_clips.picture_at(0)[..., ::-1])
# What undoes each of EXIF's orientations.
STORED = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
STORED |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}

needs_vips = pytest.mark.skipif(not shutil.which("vips"), reason="needs libvips and its tools")


@pytest.fixture
def run(saccade, blob_model, tmp_path):
    """Runs on the whole of `tmp_path`, and returns each file's records."""

    def run_folder(*flags):
        process = saccade("run", ".", "--model", blob_model, *flags, cwd=tmp_path)
        found = records.parse(process.stdout)
        assert "VIPS" not in process.stderr
        return {
            name: [record for record in found if record.get("source") == f"./{name}"]
            for name in os.listdir(tmp_path)
        }

    return run_folder


def assert_all_show_the_box(outcome):
    for name, (frame, end) in outcome.items():
        assert (frame["width"], frame["height"]) == (WIDTH, HEIGHT), name
        assert [iou(one["box"], BOX) > 0.9 for one in frame["detections"]] == [True], name
        assert (end["state"], end.get("damaged")) == ("done", None), name


def vips(*arguments):
    subprocess.run(["vips", *map(str, arguments)], check=True)


@needs_vips
def test_every_format_is_turned_upright_and_not_stretched_by_its_density(run, tmp_path):
    for kind in ("jpg", "png", "webp", "tiff", "avif"):
        for code, undo in STORED.items():
            exif = Image.Exif()
            exif[0x112] = code
            path = tmp_path / f"{code}.{kind}"
            UPRIGHT.transpose(Image.Transpose[undo]).save(path, exif=exif, speed=10)
            assert ImageOps.exif_transpose(Image.open(path)).size == UPRIGHT.size
    for kind in ("jpg", "png", "tiff", "bmp"):
        UPRIGHT.save(tmp_path / f"fax.{kind}", dpi=(204, 98))
    assert_all_show_the_box(run("--device", "cpu"))


@needs_vips
def test_a_png_is_turned_wherever_its_exif_is(run, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    tags = exif.tobytes()
    profile = f"\nexif\n{len(tags):8}\n{tags.hex(chr(10), -18)}\n".encode()
    keyword = b"Raw profile type exif\0"
    chunks = [
        b"eXIf" + tags.removeprefix(b"Exif\0\0"),
        b"tEXt" + keyword + profile,
        b"zTXt" + keyword + b"\0" + zlib.compress(profile),
        b"iTXt" + keyword + b"\1\0\0\0" + zlib.compress(profile),
    ]
    UPRIGHT.transpose(Image.Transpose[STORED[6]]).save(tmp_path / "plain.png")
    plain = (tmp_path / "plain.png").read_bytes()
    (tmp_path / "plain.png").unlink()
    for index, body in enumerate(chunks):
        chunk = (len(body) - 4).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")
        for at in (plain.index(b"IDAT") - 4, plain.rindex(b"IEND") - 4):
            (tmp_path / f"{index} {at}.png").write_bytes(plain[:at] + chunk + plain[at:])
    assert_all_show_the_box(run("--device", "cpu"))


@needs_vips
def test_a_picture_has_no_tracks_in_any_format(run, tmp_path):
    for kind in ("png", "avif", "jp2", "j2k", "tga"):
        UPRIGHT.save(tmp_path / f"a.{kind}")
    vips("copy", tmp_path / "a.png", tmp_path / "a.jxl")
    outcome = run("--device", "cpu")
    assert_all_show_the_box(outcome)
    for name, (frame, _) in outcome.items():
        assert "track" not in frame["detections"][0], name


@needs_vips
def test_reads_each_way_of_storing_pixels(run, tmp_path):
    UPRIGHT.save(tmp_path / "plain.png")
    UPRIGHT.convert("RGBA").save(tmp_path / "-100%d*: alpha.png")
    UPRIGHT.quantize().save(tmp_path / "palette.png")
    UPRIGHT.convert("CMYK").save(tmp_path / "cmyk.tif")
    UPRIGHT.save(tmp_path / "jpeg inside.tif", compression="jpeg")
    UPRIGHT.save(tmp_path / "big.tif", big_tiff=True)
    UPRIGHT.save(tmp_path / "wavelets.jp2")
    UPRIGHT.save(tmp_path / "really a png.jpg", format="png")
    for name in ("photo.HEIC", "coarse first.png[interlace]", "tiles.tif[tile,compression=jpeg]"):
        vips("copy", tmp_path / "plain.png", tmp_path / name)
    vips("colourspace", tmp_path / "plain.png", tmp_path / "deep.png", "rgb16")
    vips("cast", tmp_path / "plain.png", tmp_path / "floats.tif", "float")
    assert_all_show_the_box(run("--device", "cpu"))


@needs_vips
def test_sixteen_bits_are_stretched_where_few_of_their_levels_are_used(run, tmp_path):
    levels = np.asarray(UPRIGHT).astype(np.uint16)
    thermal = 29000 + levels * 3
    thermal[0, :2] = [[0] * 3, [65535] * 3]  # A dead pixel and a hot one.
    pictures = {"ten": levels * 4, "fourteen": levels * 64, "thermal": thermal}
    for name, base, hot in (("worn", 29000, 65535), ("worn fourteen", 8000, 16383)):
        pictures[name] = base + levels * 3
        pictures[name][::10, ::10] = 0
        pictures[name][5::10, 5::10] = hot
    for name, pixels in pictures.items():
        path = tmp_path / f"{name}.ppm"
        path.write_bytes(f"P6 {WIDTH} {HEIGHT} 65535\n".encode() + pixels.astype(">u2").tobytes())
        vips("copy", path, tmp_path / f"{name}.png[bitdepth=16]")
        vips("copy", path, tmp_path / f"{name}.tif")
    assert_all_show_the_box(run("--device", "cpu"))


@needs_vips
def test_a_broken_picture_fails_with_its_cause_and_no_other_loader_runs(run, tmp_path):
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (200, 300, 3), np.uint8))
    for kind in ("png", "webp", "tiff", "avif"):
        path = tmp_path / f"cut.{kind}"
        noise.save(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    noise.save(tmp_path / "document.png", format="pdf")
    (tmp_path / "drawing.png").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="64" height="64"/>'
    )
    for name, (end,) in run("--device", "cpu").items():
        assert end["state"] == "failed", name
        if name.startswith("cut"):
            assert "truncated" in end["cause"], end
            assert end["damaged"] is True


@needs_vips
def test_libvips_is_loaded_only_for_a_picture_that_needs_it(saccade, blob_model, tmp_path):
    for name, needs in {"a.jpg": False, "a.bmp": False, "a.png": True}.items():
        UPRIGHT.save(tmp_path / name)
        flags = ["--model", blob_model, "--device", "cpu"]
        process = saccade("run", tmp_path / name, *flags, env={"LD_DEBUG": "files"})
        assert process.returncode == 0
        assert ("libvips" in process.stderr) == needs


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_interlaced_video_shows_one_field(run, tmp_path, device):
    # The rectangle moves 36 pixels between the fields, so both together would be too wide.
    woven = field_clips.picture_at(0).copy()
    woven[1::2] = field_clips.picture_at(6)[1::2]
    codecs = subprocess.run(["ffmpeg", "-encoders"], capture_output=True, text=True, check=True)
    kinds = {
        "mpeg2video": ("a.ts", "tff"),
        "mpeg4": ("b.avi", "bff"),
        "libx264": ("c.mp4", "tff"),
        "ffv1": ("d.mkv", "bff"),
    }
    for codec, (name, order) in kinds.items():
        if f" {codec} " in codecs.stdout:
            source = f"-f rawvideo -pix_fmt bgr24 -s {WIDTH}x{HEIGHT} -i -"
            coding = f"-vf scale=interl=1 -pix_fmt yuv420p -c:v {codec} -q:v 2 -flags +ildct+ilme"
            top = ["-top", str(int(order == "tff"))]
            command = ["ffmpeg", *source.split(), *coding.split(), *top, tmp_path / name]
            subprocess.run(command, input=woven.tobytes() * 3, capture_output=True, check=True)
    outcome = run("--device", device)
    assert outcome
    for name, (*frames, end) in outcome.items():
        assert len(frames) == 3, name
        assert_all_show_the_box({f"{name} {frame['frame']}": (frame, end) for frame in frames})
