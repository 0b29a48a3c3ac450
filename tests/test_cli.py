import subprocess
import sys

import pytest

from tests.helpers import cli, finish, start


def test_the_demo_ends_by_pointing_to_its_report(tmp_path):
    result = finish(start("demo", cwd=tmp_path))
    assert result.code == 0, result.err
    assert result.out.endswith(f"{tmp_path}/chdask-demo/report/index.html\n")
    assert len(list(tmp_path.glob("chdask-demo/report/dates/*.html"))) == 6


def test_help_imports_nothing_heavy():
    code = "import sys, chdask.cli; print({'numpy', 'pydantic', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_run_with_nothing_to_do_imports_no_stage(reference):
    code = f"import sys, chdask; chdask.run(store='{reference}'); "
    code += "print({'torch', 'numba', 'distributed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("run {files}", 2, "Give --store"),
        ("run --store new", 2, "no inputs"),
        ("run nowhere --store new", 2, "nowhere: no such file"),
        ("run {files} --store new --method best", 2, "'compact', 'paper' or 'henney-harvey'"),
        ("run {files} --store new --workers 0", 2, "workers"),
        ("run {files} --store new --workers 2 --scheduler x", 2, "exclude each other"),
        ("run {files} --store new --start 20200302 --end 20200301", 2, "Check its order"),
        ("run {files} --store new --method paper", 1, "chdask train --method paper"),
        ("run {files} --store new --config none.toml", 2, "none.toml"),
        ("rank new", 2, "no store at"),
        ("status {files}", 2, "not a chdask store"),
        ("export {store} --out new.xyz", 2, "no format"),
        ("export {store} --out new.nc --variables mask", 2, "no variable 'mask'"),
        ("inspect new.fits", 1, "no such file"),
        ("train --out new", 2, "either --study"),
        ("evaluate --study new", 1, "chdask fetch study new"),
        ("fetch all new", 2, "chdask fetch study"),
    ],
)
def test_mistakes_end_in_a_message_and_leave_nothing(
    files, reference, tmp_path, monkeypatch, command, code, message
):
    monkeypatch.chdir(tmp_path)
    result = cli(*command.format(files=files, store=reference).split())
    assert (result.code, result.out) == (code, "")
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_names_the_install_command(files, store, monkeypatch, tmp_path):
    (tmp_path / "c.toml").write_text("[cluster.slurm]")
    monkeypatch.setitem(sys.modules, "dask_jobqueue", None)
    monkeypatch.setattr("shutil.which", lambda name: name)
    result = cli("run", files, "--store", store, "--config", tmp_path / "c.toml")
    assert "pip install '.[slurm]'" in result.err
