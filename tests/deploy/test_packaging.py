"""streamfim installed into a clean environment, far from the checkout that the other tests import it from."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.shipped import BUILD, ROOT, Program, get
from tests.support.processes import environment
from tests.support.servers import HOST, free_port, require

pytestmark = pytest.mark.slow

UV = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
PACKAGES = [ROOT / "streamfim", ROOT / "plugins/streamfim_plugins"]


def call(command, cwd, **variables):
    env = {name: value for name, value in environment(**variables).items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def files_of(package):
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package) for file in files}


def install_wheel(venv, folder):
    """By the Dockerfile's own commands, from only the files that .dockerignore lets through."""
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    get_uv, *steps = BUILD.all("RUN")
    assert get_uv.endswith(" uv")
    for step in steps:
        script = f'uv() {{ "$UV" "$@"; }}; {step.replace("/opt/streamfim", str(venv))}'
        call(["sh", "-c", script], folder, UV=UV, UV_PYTHON=sys.executable)
    for package in PACKAGES:
        (installed,) = venv.glob(f"lib/*/site-packages/{package.name}")
        assert files_of(installed) == files_of(folder / package.relative_to(ROOT))


def install_from_git(venv, folder):
    """This installs the last commit, not the working tree."""
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    call([UV, "venv", "--python", sys.executable, venv], folder)
    constraints = ["--constraint", ROOT / "constraints.txt"]
    call([UV, "pip", "install", "--python", venv, *constraints, f"git+{ROOT.as_uri()}"], folder)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Numba finds compiled kernels by their source's path. So each environment in turn is made at the same one."""
    require("uv", bool(UV))
    folder = tmp_path_factory.mktemp("packaging")
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("install", [install_wheel, install_from_git])
def test_a_clean_install_runs_the_demo_and_serves_the_dashboard(install, home, tmp_path):
    venv = home / "venv"
    source = tmp_path / "source"
    work = tmp_path / "work"
    shutil.rmtree(venv, ignore_errors=True)
    source.mkdir()
    install(venv, source)
    shutil.rmtree(source)
    work.mkdir()
    python = venv / "bin/python"
    streamfim = str(venv / "bin/streamfim")
    package = Path(call([python, "-c", "import streamfim; print(streamfim.__path__[0])"], work).stdout.strip())
    assert package.is_relative_to(venv)

    demo = [streamfim, "demo", "--seconds", "5", "--store", "demo.db", "--listen", f"{HOST}:0"]
    shown = call(demo, work, NUMBA_CACHE_DIR=str(home / "kernels")).stdout
    assert f"Dashboard: http://{HOST}:" in shown
    assert re.search(r"new +ice cream → wafer cones", shown), shown
    assert "the shop would suggest" in shown

    port = free_port()
    serve = [streamfim, "run", "--role", "serve", "--store", "demo.db", "--listen", f"{HOST}:{port}"]
    with Program(work, serve, {"PYTHONPATH": ""}, port) as server:
        page = get(server.url)
        assert page.content == (package / "web/templates/dashboard.html").read_bytes()
        own = {f"static/{file.name}": file.read_bytes() for file in (package / "web/static").iterdir()}
        linked = set(re.findall(r'(?:src|href)="\.?/?(static/[^"]+)"', page.text))
        assert linked & own.keys()
        served = {path: get(f"{server.url}/{path}") for path in {*linked, *own, "static/plotly.min.js"}}
        assert {path: reply.status_code for path, reply in served.items()} == dict.fromkeys(served, 200)
        assert {path: served[path].content for path in own} == own
        assert "tonic water" in get(f"{server.url}/api/v1/recommend", item="gin").text
        assert get(f"{server.url}/api/v1/rules").status_code == 200
