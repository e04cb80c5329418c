from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def stack(aws):
    """deploy/storage.yaml, deployed to the mock. `settings` is the top of a tieout.toml that uses it."""
    from cfnlint.decode import cfn_yaml

    name, template, formation = f"t{uuid4().hex[:12]}", (DEPLOY / "storage.yaml").read_text(), aws("cloudformation")
    formation.create_stack(
        StackName=name,
        TemplateBody=template,
        Parameters=[{"ParameterKey": "Name", "ParameterValue": name}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    described = formation.describe_stacks(StackName=name)["Stacks"][0]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}
    bucket, s3 = outputs["Landing"].split("/")[2], aws("s3")

    # The mock makes the bucket but passes over this property.
    notification = cfn_yaml.loads(template)["Resources"]["Bucket"]["Properties"]["NotificationConfiguration"]
    assert notification["EventBridgeConfiguration"]["EventBridgeEnabled"]
    s3.put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration={"EventBridgeConfiguration": {}})

    def upload(home, pattern="*/*/*"):
        for file in sorted((home / "landing").glob(pattern)):
            s3.put_object(Bucket=bucket, Key=str(file.relative_to(home)), Body=file.read_bytes())

    settings = 'landing = "{Landing}"\nlake = "{Lake}"\ndeployment.queue_url = "{QueueUrl}"\n'.format(**outputs)
    return SimpleNamespace(name=name, bucket=bucket, queue_url=outputs["QueueUrl"], settings=settings, upload=upload)


@pytest.fixture
def shared_secrets(postgres, monkeypatch):
    """The environment that every machine of a deployment has."""
    monkeypatch.setenv("TIEOUT_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("TIEOUT_CARD_KEY", "c" * 32)
    monkeypatch.setenv("TIEOUT_WEBHOOK_KEY", "w" * 32)
