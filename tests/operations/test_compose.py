"""docker-compose.yml, checked without a Docker engine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from api.sandbox import serving
from tests.support.cli import finished
from tests.support.imports import LEADS, as_csv, people
from tests.support.postgres import free_port

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "letters123", "ROWLEDGER_MASTER_KEY": "a master key for the tests"}


def compose_config(folder, secrets):
    client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(client[0]):
        pytest.skip("No compose client is installed")
    (folder / "env").touch()
    command = [*client, "--env-file", folder / "env", "config"]
    return subprocess.run(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"]} | secrets, capture_output=True, text=True
    )


def test_a_compose_client_accepts_it_and_every_service_has_a_health_check(tmp_path):
    config = compose_config(tmp_path, SECRETS)

    assert config.returncode == 0, config.stderr
    services = yaml.safe_load(config.stdout)["services"]
    assert {name for name, service in services.items() if service["healthcheck"]} == {
        "postgres",
        "api",
        "worker",
    }


@pytest.mark.parametrize("missing", SECRETS)
def test_it_has_no_default_secret(tmp_path, missing):
    config = compose_config(tmp_path, {name: value for name, value in SECRETS.items() if name != missing})

    assert config.returncode != 0 and f"Set {missing}" in config.stderr


@pytest.mark.parametrize("engine", ["postgresql"])
def test_its_commands_run_an_import_as_local_processes(cli):
    port = str(free_port())
    text = (ROOT / "docker-compose.yml").read_text().replace("8000", port).replace("0.0.0.0", "127.0.0.1")
    api, worker = map(yaml.safe_load(text)["services"].get, ("api", "worker"))
    with (
        serving("zoho") as (url, crm),
        cli.start(*api["command"]) as one,
        cli.start(*worker["command"]) as other,
    ):
        try:
            cli("connect", "crm", "--kind", "zoho", "--sandbox", url)
            token = cli("token", "create", "--role", "admin").out.strip()
            assert one.stdout.readline().startswith("Serving")
            subprocess.run([sys.executable, *api["healthcheck"]["test"][2:]], check=True)
            cli(*worker["healthcheck"]["test"][2:])
            base = f"http://127.0.0.1:{port}/orgs/default"
            with httpx.Client(
                base_url=base, headers={"Authorization": f"Bearer {token}"}, timeout=60
            ) as http:
                files = {"setup": ("setup.yaml", LEADS), "file": ("rows.csv", as_csv(people(3)))}
                runs = f"/imports/{http.post('/imports', files=files).json()['id']}/runs"
                run = http.get(f"{runs}/{http.post(runs).json()['id']}", params={"wait": 30}).json()
            assert (run["status"], len(crm.records("Leads"))) == ("succeeded", 3)
        finally:
            for process in (one, other):
                process.terminate()
                finished(process)
