"""Where and how runs execute."""

from typing import Literal, Self

from pydantic import Field, model_validator

from recon_schemas.settings.base import Section


class Machine(Section):
    """The size of an ECS task."""

    cpu: int = Field(ge=256)
    """In ECS units: 1024 to a core."""
    memory_mb: int = Field(ge=1024)
    """Leave room above the top-level `memory_mb`."""


class Ecs(Section):
    """Where the `ecs` launcher starts its Fargate tasks."""

    cluster: str = "tieout"
    """The cluster's name."""
    task_definition: str = "tieout"
    """The family or ARN of a task definition whose container is called `tieout`."""
    subnets: tuple[str, ...] = ()
    """Private subnets that reach the database and the bucket."""
    security_groups: tuple[str, ...] = ()
    """The tasks' security groups."""


class DeploymentSettings(Section):
    """Where and how runs execute."""

    automatic: bool = True
    """Whether the landing sensor and the daily schedule start runs."""
    launcher: Literal["local", "celery", "ecs"] = "local"
    """Runs are processes beside `tieout up`, Celery tasks (the broker is in `TIEOUT_BROKER_URL`), or ECS tasks."""
    max_runs: int = Field(4, ge=1, le=1000)
    """How many runs go on at once. With Celery, the number of workers."""
    large_run_mb: float = Field(1000, gt=0)
    """A run with this much input to work on is large."""
    small: Machine = Machine(cpu=2048, memory_mb=4096)
    """The machine of a small run."""
    large: Machine = Machine(cpu=8192, memory_mb=32768)
    """The machine of a large run."""
    queue_url: str | None = Field(None, pattern=r"^https?://\S+$")
    """The SQS queue on which files in an `s3://` landing folder are announced."""
    listing_seconds: float = Field(300, gt=0)
    """How often the sensor checks everything, to find files that were never announced and damage to the lake."""
    ecs: Ecs = Ecs()

    @model_validator(mode="after")
    def _ecs_has_a_network(self) -> Self:
        if self.launcher == "ecs" and not self.ecs.subnets:
            raise ValueError('launcher = "ecs" needs ecs.subnets')
        return self
