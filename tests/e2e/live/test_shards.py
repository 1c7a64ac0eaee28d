"""Several processes that share one list of cameras."""

import pytest

import records
import red_clips

NAMES = [f"camera-{number:02}" for number in range(30)]


def running(daemon):
    return {record["source"] for record in daemon.records("frame")}


def listed(daemon):
    return {source["name"] for source in daemon.get("/api/v1/sources").json()["sources"]}


def test_each_of_30_cameras_has_one_owner_among_3_shards(start_daemon, media_server, camera_clip):
    with media_server.publish(camera_clip) as camera:
        config = {
            "source_defaults": {"keyframes_only": True, "fps": 1},
            "sources": [{"name": name, "url": camera.url()} for name in NAMES],
        }
        shards = [start_daemon(config, ["--shard", f"{i}/3"], ready=False) for i in range(3)]
        for shard in shards:
            shard.wait_until(lambda s=shard: s.get("/readyz").status == 200, "/readyz")
            shard.wait_until(lambda s=shard: running(s) == listed(s), "frames of its cameras")
        # The camera's own count shows that no shard connects to another's cameras.
        assert len(media_server.paths()[camera.path]["readers"]) == len(NAMES)
        assert [shard.stop() for shard in shards] == [0, 0, 0]

    assert sorted(name for shard in shards for name in running(shard)) == NAMES
    assert all(running(shard) for shard in shards)


def test_a_new_shard_takes_files_from_the_others_and_no_more_move(saccade, blob_model, tmp_path):
    for name in NAMES:
        red_clips.write(tmp_path / "clips" / f"{name}.avi", frames=1)

    def share(shard):
        arguments = ["--model", blob_model, "--device", "cpu", "--shard", shard]
        result = saccade("run", "clips", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return {frame["source"] for frame in records.frames(records.parse(result.stdout))}

    before = [share(f"{index}/2") for index in range(2)]
    after = [share(f"{index}/3") for index in range(3)]
    assert sum(map(len, before)) == sum(map(len, after)) == len(before[0] | before[1]) == len(NAMES)
    assert [old - after[2] for old in before] == after[:2]
    assert 0 < len(after[2]) < len(NAMES) / 2


def test_a_shard_with_no_camera_stays_up_for_one(start_daemon, camera_clip):
    def config(*names):
        return {"sources": [{"name": name, "url": camera_clip, "loop": True} for name in names]}

    # tests/config/shard_test.cpp pins "door" to shard 1 of 3.
    daemon = start_daemon(config("door"), ["--shard", "0/3"])
    assert listed(daemon) == set()
    daemon.reload(config("door", *NAMES[:6]))
    assert "door" not in daemon.wait_until(lambda: running(daemon), "a frame") | listed(daemon)


@pytest.mark.parametrize(("shard", "cause"), [("3/3", "count from 0"), ("two", "expected I/N")])
def test_a_bad_shard_is_refused(saccade, shard, cause):
    result = saccade("run", "clip.mp4", "--shard", shard)
    assert result.returncode == 2
    assert cause in result.stderr
