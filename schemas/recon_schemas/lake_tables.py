"""The contract of every table in the lake: one for each kind of file, then the results."""

from recon_schemas.declared import declared_in
from recon_schemas.kinds import KINDS
from recon_schemas.tables import balances, carried, features, matching, proof, rows
from recon_schemas.tables.contract import Contract

TABLES: dict[str, Contract] = dict(KINDS)
for _module in (rows, matching, carried, features, balances, proof):
    TABLES |= declared_in(vars(_module), Contract)
