"""The Dagster instance of a home. Its settings follow from Tieout's, so that there is one file to edit."""

import json
import os
from pathlib import Path
from typing import Any

import dagster as dg

from recon_schemas.folders import LocalFolder
from recon_schemas.home import Home

_URL_VARIABLE = "TIEOUT_DATABASE_URL"


def instance_settings(home: Home) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "sensors": {"use_threads": True, "num_workers": 4},
    }
    if home.postgres_url:
        return settings | {"storage": {"postgres": {"postgres_url": {"env": _URL_VARIABLE}}}}
    history = {"base_dir": str(home.state / "dagster" / "history")}
    event_log = {"module": "recon_assets.defs.event_log", "class": "PooledEventLog", "config": history}
    return settings | {"event_log_storage": event_log}


def prepare_instance(home: Home) -> Path:
    """Writes `dagster.yaml` afresh, as the home may have moved, and returns the folder to use as DAGSTER_HOME."""
    if home.postgres_url:
        os.environ[_URL_VARIABLE] = home.postgres_url  # The file names the variable, and so holds no password.
    folder = LocalFolder(home.state / "dagster")
    text = json.dumps(instance_settings(home), indent=2).encode()
    if not (folder.root / "dagster.yaml").exists() or folder.read("dagster.yaml") != text:
        folder.write("dagster.yaml", text)
    return folder.root


def open_instance(home: Home) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(prepare_instance(home)))
