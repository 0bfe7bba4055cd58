"""Memory limits read from simulated cgroup files."""

from types import SimpleNamespace

import psutil
import pytest

from gpwidget.runtime import memory

GB = 10**9


def make_cgroup_v2_files(limit):
    statistics = f"anon {GB}\nactive_file {GB // 4}\ninactive_file {GB // 4}\n"
    return {"memory.max": limit, "memory.current": 3 * GB // 2, "memory.stat": statistics}


def make_cgroup_v1_files(limit):
    statistics = f"inactive_file 0\ntotal_active_file 0\ntotal_inactive_file {GB // 2}\n"
    files = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": 3 * GB // 2}
    return files | {"memory.stat": statistics}


SYSTEMS = {
    "container": ("0::/", {"": make_cgroup_v2_files(3 * GB)}, 2),
    "batch job": (
        "0::/job/step",
        {"job": make_cgroup_v2_files(3 * GB), "job/step": make_cgroup_v2_files("max")},
        2,
    ),
    "old container": (
        "5:cpu:/\n4:memory:/docker/a1\n0::/",
        {"memory": make_cgroup_v1_files(3 * GB)},
        2,
    ),
    "no limit": ("4:memory:/user", {"memory/user": make_cgroup_v1_files(2**63 - 4096)}, 64),
    "not Linux": (None, {}, 64),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_available_memory_uses_lowest_limit_and_includes_page_cache(system, tmp_path, monkeypatch):
    membership, groups, free = SYSTEMS[system]
    if membership:
        (tmp_path / "cgroup").write_text(membership + "\n")
    for directory, files in groups.items():
        (tmp_path / directory).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / directory / name).write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))

    assert memory.check_available_memory(1000, "It", "less") == free * GB - 1000
    with pytest.raises(MemoryError, match=rf"It needs about 65\.0 GB, and {free}\.0 GB.*Use less"):
        memory.check_available_memory(65 * GB, "It", "less")
