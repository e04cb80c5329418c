"""Each format that the simulator writes, by the kinds of file that come in it."""

from recon_assets.simulator.writers.base import ByNetwork, Gzipped, Writer, Zipped
from recon_assets.simulator.writers.layouts import Delimited, FixedWidth, JsonLines, Parquet, Xlsx
from recon_assets.simulator.writers.mastercard import Ipm, IpmPositions
from recon_assets.simulator.writers.statements import Bai2, Camt053, Mt940
from recon_assets.simulator.writers.visa import Base2, Vss110, Vss110Print

TABLES = {
    "delimited": Delimited(),
    "fixed-width": FixedWidth(),
    "fixed-width-ebcdic": FixedWidth(ebcdic=True),
    "xlsx": Xlsx(),
    "json-lines": JsonLines(),
    "parquet": Parquet(),
    "gzip": Gzipped(Writer()),
    "zip": Zipped(Delimited()),
}
STATEMENTS = {
    "bai2": Bai2(),
    "camt.053-02": Camt053(2),
    "camt.053-08": Camt053(8),
    "mt940": Mt940(),
    "bai2-zip": Zipped(Bai2()),
}


def networks(visa, mastercard):
    return ByNetwork({"visa": visa, "mastercard": mastercard})


CLEARING = {
    "ctf-ipm": networks(Base2(), Ipm(ebcdic=False)),
    "ctf-lines-ipm-blocked": networks(Base2(line_ends=True), Ipm(blocked=True, ebcdic=False)),
    "ctf-ipm-ebcdic": networks(Base2(ebcdic=True), Ipm()),
    "itf-ipm-gzip": networks(Base2(itf=True), Gzipped(Ipm())),
    "itf-ipm-blocked-ebcdic": networks(Base2(itf=True, ebcdic=True), Ipm(blocked=True)),
}
TOTALS = {
    "vss110-positions": networks(Vss110(), IpmPositions()),
    "vss110-print-positions-blocked": networks(Vss110Print(), IpmPositions(blocked=True)),
}
BY_KIND = {
    "transactions": TABLES,
    "balances": TABLES,
    "network": TABLES | CLEARING,
    "fbo": TABLES | STATEMENTS,
    "network_totals": TABLES | TOTALS,
}
