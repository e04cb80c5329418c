"""The contract of every table in the lake."""

from recon_schemas.tables import results
from recon_schemas.tables.contract import Contract
from recon_schemas.tables.inputs import INPUTS

RESULTS = {value.name: value for value in vars(results).values() if isinstance(value, Contract)}
TABLES = INPUTS | RESULTS
