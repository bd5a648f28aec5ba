"""Where packages come from, and what the cache keeps. Every index here is the test's own."""

import base64
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from bench.cli import execute
from bench.execute import environments
from bench.execute.environments import InstallError, install, is_installed
from bench.execute.pip_settings import read_pip_settings
from bench.protocol.recipes import Environment

WORKER_NEEDS = ("numpy", "cloudpickle", "psutil", "pydantic", "threadpoolctl")


class Index:
    """A folder of wheels with a simple index of them, which is served on loopback too."""

    def __init__(self, folder):
        self.folder, self.asked, self.login, self.is_open = folder, [], "", threading.Event()
        self.is_open.set()
        folder.mkdir()
        index = self

        class Handler(SimpleHTTPRequestHandler):
            def send_head(self):
                index.asked.append(self.path)
                index.is_open.wait(60)
                expected = f"Basic {base64.b64encode(index.login.encode()).decode()}"
                if index.login and self.headers["Authorization"] != expected:
                    return self.send_error(401)
                return super().send_head()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.page = f"http://127.0.0.1:{self.server.server_port}/"
        self.url, self.on_disk = f"{self.page}simple", (folder / "simple").as_uri()

    def publish(self, name, version, *needs):
        """Its module says which index it is from."""
        module = name.replace("-", "_")
        info, lines = f"{module}-{version}.dist-info", [f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in needs]
        files = {
            f"{module}.py": f"# {self.folder.name} {version}",
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *lines]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        sizes = "".join(f"{file},,{len(text)}\n" for file, text in files.items())
        files[f"{info}/RECORD"] = f"{sizes}{info}/RECORD,,\n"
        wheel = self.folder / f"{module}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            for file, text in files.items():
                archive.writestr(file, text)
        (project := self.folder / "simple" / name).mkdir(parents=True, exist_ok=True)
        with (project / "index.html").open("a") as page:
            print(f'<a href="../../{wheel.name}">{wheel.name}</a>', file=page)
        return wheel

    def was_asked_for(self, name):
        return any(name in path for path in self.asked)


@pytest.fixture
def new_index(project):
    made = []
    yield lambda name: made.append(Index(project.folder / name)) or made[-1]
    for index in made:
        index.server.shutdown()
        index.server.server_close()


@pytest.fixture(autouse=True)
def public(project, new_index, monkeypatch):
    """It stands for uv's default index, and has impostors of the private packages."""
    index = new_index("public")
    for name in (*WORKER_NEEDS, "acme", "acme-core", "common"):
        index.publish(name, "9.0")
    index.publish("common", "1.0")
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    project.write("config/uv/uv.toml", f'index-url = "{index.url}"\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project.folder / "config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(project.folder / "config"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(project.folder / "cache"))
    return index


@pytest.fixture
def private(new_index):
    index = new_index("private")
    index.publish("acme", "1.0", "acme-core")
    index.publish("acme-core", "1.0")
    return index


def site_of(installation):
    [site] = Path(installation.interpreter).parents[1].glob("lib/*/site-packages")
    return site


def origins(*requires):
    site = site_of(install(Environment(requires)))
    return {file.stem: file.read_text().removeprefix("# ") for file in site.glob("[a-z]*.py")}


SETTINGS = {
    "an extra server": "PIP_EXTRA_INDEX_URL={private.url}",
    "an extra folder": "PIP_EXTRA_INDEX_URL={private.on_disk}",
    "a folder of wheels": "PIP_FIND_LINKS={private.folder}",
    "a page of wheels": "PIP_FIND_LINKS={private.page}",
    "private, then public": "PIP_INDEX_URL={private.url} PIP_EXTRA_INDEX_URL={public.url}",
    "public, then private": "PIP_INDEX_URL={public.url} PIP_EXTRA_INDEX_URL={private.url}",
    "beside uv's default": "PIP_INDEX_URL={private.on_disk} UV_DEFAULT_INDEX={public.url}",
    "beside uv's extra": "PIP_EXTRA_INDEX_URL={private.url} UV_INDEX=named={public.url}",
    "uv's own, beside a mirror": "PIP_INDEX_URL={public.url} UV_INDEX_URL={private.url}",
    "no uv files": "PIP_FIND_LINKS={private.folder} UV_NO_CONFIG=1 UV_INDEX_URL={public.url}",
}


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_a_private_name_goes_to_no_other_index(public, private, monkeypatch, settings):
    for setting in settings.split():
        monkeypatch.setenv(*setting.format(public=public, private=private).split("=", 1))
    found = origins("acme")
    assert (found["acme"], found["acme_core"]) == ("private 1.0", "private 1.0")
    assert found["numpy"] == "public 9.0"
    assert not public.was_asked_for("acme")


def test_an_imported_library_is_taken_from_the_index_in_pip_conf(
    project, public, private, monkeypatch
):
    for name in WORKER_NEEDS:
        private.publish(name, "8.0")
    project.install("acme", acme="")
    project.write("model.py", "import acme\nclass Model: pass")
    blank = "extra-index-url =\nfind-links =\nno-index =\n"  # whatever this machine's files say
    settings = f"[global]\n{blank}[install]\n{blank}index-url = {private.url}"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(project.write("pip.conf", settings)))
    project.run({"use": "./model.py:Model", "requires": ["numpy"]})  # its NumPy is a stub
    [module] = project.folder.glob("cache/environments/*/lib/*/site-packages/acme.py")
    assert module.read_text() == "# private 1.0"
    assert not public.asked


@pytest.mark.parametrize("trouble", ["no such release", "no folder", "no server", "no login"])
def test_trouble_with_a_private_index_sends_the_name_nowhere_else(
    project, public, private, monkeypatch, trouble
):
    project.install("acme", acme="")
    place = private.on_disk if trouble in ("no such release", "no folder") else private.url
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", place)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    private.login = "me:secret"
    if trouble == "no folder":
        shutil.rmtree(private.folder)
    if trouble == "no server":
        private.server.shutdown()
        private.server.server_close()
    with pytest.raises(InstallError):
        origins("acme==9.0")
    assert not public.was_asked_for("acme")


@pytest.mark.parametrize("option", ["PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_a_login_is_used_and_never_kept(project, private, monkeypatch, option):
    private.login = "me:open sesame"
    place = private.page if option == "PIP_FIND_LINKS" else private.url
    monkeypatch.setenv(option, place.replace("//", "//me:open%20sesame@"))
    assert origins("acme")["acme"] == "private 1.0"
    files = [path for path in project.folder.glob("cache/**/*") if not path.is_symlink()]
    assert not [path for path in files if path.is_file() and b"sesame" in path.read_bytes()]


def test_what_a_wheel_or_a_public_package_needs_may_be_private(
    project, public, private, monkeypatch
):
    monkeypatch.setenv("PIP_FIND_LINKS", str(private.folder))
    wheel = public.publish("addon", "1.0", "acme-core")
    assert origins(f"addon @ {wheel.as_uri()}")["acme_core"] == "private 1.0"
    project.install("acme_core", acme_core="")
    assert origins("addon")["acme_core"] == "private 1.0"
    assert not public.was_asked_for("acme")


def test_copies_of_public_packages_in_a_folder_hide_no_release(public, private, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.on_disk)
    monkeypatch.setenv("PIP_FIND_LINKS", "a-folder-that-has-gone")
    private.publish("numpy", "1.0")
    private.publish("common", "5.0")
    public.publish("rival", "1.0", "common>5")
    found = origins("acme", "numpy>1", "common==1.0")
    assert (found["acme"], found["numpy"]) == ("private 1.0", "public 9.0")
    assert found["common"] == "public 1.0"
    assert origins("rival")["common"] == "public 9.0"


def test_no_index_means_none(public, private, monkeypatch):
    for name in WORKER_NEEDS:
        private.publish(name, "8.0")
    monkeypatch.setenv("PIP_NO_INDEX", "true")
    monkeypatch.setenv("PIP_FIND_LINKS", str(private.folder))
    assert origins("acme")["numpy"] == "private 8.0"
    with pytest.raises(InstallError, match="common"):
        origins("common")
    assert not public.asked


def test_settings_are_read_as_pip_reads_them(project, monkeypatch):
    pytest.importorskip("pip")
    monkeypatch.delenv("PIP_CONFIG_FILE")
    monkeypatch.setenv("HOME", str(project.folder))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(project.folder / "system"))
    monkeypatch.setenv("PIP_FIND_LINKS", "file:///f file:///g")
    project.write("system/pip/pip.conf", "[install]\nindex_url = file:///a")
    project.write(".pip/pip.conf", "[global]\nindex-url = file:///b\nextra-index-url = file:///c")
    user = "[global]\nfind-links = file:///x\nextra-index-url =\n  file:///d%20d\n  file:///e"
    project.write("config/pip/pip.conf", user)
    script = (
        "from pip._internal.commands import create_command;"
        "o, _ = create_command('install').parse_args([]);"
        "print((o.index_url, o.extra_index_urls, o.find_links))"
    )
    pips = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    ours = read_pip_settings()
    assert str((ours.index, ours.extra_indexes, ours.find_links)) == pips
    project.write("config/pip/pip.conf", "index-url = file:///no-section")
    with pytest.raises(InstallError, match=r"pip\.conf"):
        origins("common")


OVERRIDE = 'override-dependencies = ["common==9.0"]\n'


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.toml", "cache/uv.toml", "overrides.txt"])
def test_a_pin_holds_against_an_override(project, monkeypatch, file):
    texts = {"pyproject.toml": f"[tool.uv]\n{OVERRIDE}", "overrides.txt": "common==9.0"}
    written = project.write(file, texts.get(file, OVERRIDE))
    if file == "overrides.txt":
        monkeypatch.setenv("UV_OVERRIDE", str(written))
    (project.folder / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(project.folder / "temporary"))
    assert origins("common==1.0")["common"] == "public 1.0"


def test_an_override_in_the_users_own_settings_cannot_lift_a_pin(project, public):
    project.write("config/uv/uv.toml", f'index-url = "{public.url}"\n{OVERRIDE}')
    with pytest.raises(InstallError, match=r"common==1\.0"):
        origins("common==1.0")


def test_extras_and_markers_pass(public):
    public.publish("rival", "1.0", "common; extra == 'all'")
    found = origins("rival[all]>=1", "acme; python_version < '3'")
    assert ("common" in found, "acme" in found) == (True, False)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


DAMAGE = {
    "an empty record": lambda record, site: record.write_text(""),
    "a record of another shape": lambda record, site: record.write_text("[1, 2]"),
    "a record with a wrong version": lambda record, site: edit(record, '"9.0"', '"8.0"'),
    "no module": lambda record, site: (site / "numpy.py").unlink(),
    "no metadata": lambda record, site: shutil.rmtree(site / "numpy-9.0.dist-info"),
    "an emptied module": lambda record, site: (site / "numpy.py").write_text(""),
    "no interpreter": lambda record, site: (record.parent / "bin/python").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_environment_is_built_again(damage):
    wanted = Environment(("common",))
    site = site_of(first := install(wanted))
    (site / "a-librarys-own-cache").touch()
    assert is_installed(wanted)
    damage(site.parents[2] / "ard-bench.json", site)
    assert not is_installed(wanted)
    assert install(wanted) == first
    assert (site / "numpy.py").read_text() == "# public 9.0"


def test_downloads_that_lost_files_spoil_no_new_environment(project):
    origins("common")
    [module] = project.folder.glob("cache/environments/ard-bench-downloads/archive*/*/numpy.py")
    module.unlink()
    assert origins("common==1.0")["numpy"] == "public 9.0"


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


def test_clean_removes_all_that_is_ours_and_nothing_else(project, monkeypatch, capsys):
    cache, hashed = project.folder / "cache", "0123456789abcdef" * 2
    for name in ("notes", "uv/x", "environments/mine/pyvenv.cfg", f"environments/{hashed}/x"):
        project.write(f"cache/{name}", "the user's")
    project.write(f"cache/environments/{hashed}.lock", "")
    (cache / "links" / hashed).mkdir(parents=True)
    (cache / "links" / hashed / "toys.py").symlink_to(project.folder / "toys.py")
    (cache / "environments" / f"ard-bench-{hashed}").symlink_to(cache / "uv")
    monkeypatch.setenv("UV_CACHE_DIR", str(cache / "uv"))
    theirs = files_in(cache)

    project.install("plugin", borrowed="")
    site = site_of(install(Environment(("common==1.0",), borrows=("borrowed",))))
    (site / "weights").write_bytes(os.urandom(5_000_000))
    os.link(site / "weights", cache / "environments/ard-bench-downloads/weights")
    with pytest.raises(InstallError):
        origins("common==2.0")
    project.write(f"cache/environments/{hashed[::-1]}/ard-bench.json", "[{}, []]")  # an older one
    project.write(f"cache/environments/{hashed[::-1]}.lock", "")

    assert execute(["cache"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if "common==1.0" in line] == ["5"]
    assert float(lines[-1].split()[0]) < 7
    assert execute(["cache", "--clean"]) == 0
    assert files_in(cache) == theirs
    assert (project.folder / "site/borrowed.py").exists()


def test_clean_spares_an_environment_that_is_being_built_or_used(project, public):
    wanted = Environment(("common",))
    public.is_open.clear()
    with ThreadPoolExecutor() as pool:
        building = pool.submit(install, wanted)
        project.wait_for(lambda: public.asked)
        status = execute(["cache", "--clean"])
        public.is_open.set()
    assert status == 1
    command = [building.result().interpreter, "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as user:
        user.stdout.readline()
        assert execute(["cache", "--clean"]) == 1
        user.communicate(b"\n")
    assert is_installed(wanted)
    assert execute(["cache", "--clean"]) == 0
    assert not is_installed(wanted)
