"""The columns of a manifest file, and which others may hide a figure."""

from collections.abc import Collection

from millsight.events.manifests import DeclaredField
from millsight.sheets.headings import Column, UnreadColumn
from millsight.sheets.vocabulary import COUNTS, LENGTHS, QUANTITIES, phrases


def _numbered(names: str) -> tuple[str, ...]:
    """Each name, alone or with a word for its number."""
    endings = ("", "no", "nr", "number", "nummer", "id", "#", "ref")
    return tuple(f"{name} {ending}" for name in phrases(names) for ending in endings)


_SPECIES = phrases("""
    declared species, species name, scientific name, wood, tree species, wood species,
    timber species, holzart, baumart, trädslag, treslag, puulaji, essence, especie, gatunek,
    dřevina, порода, 樹種
""")
_SUPPLIERS = phrases("""
    supplier name, vendor, vendor name, seller, lieferant, leverantör, leverandør, toimittaja,
    fournisseur, proveedor, fornecedor, fornitore, dostawca, dodavatel, поставщик, 仕入先
""")
_DOCUMENTS = _numbered("""
    document, doc, waybill, delivery note, delivery docket, docket, consignment note, cmr,
    bill of lading, bol, lieferschein, följesedel, rahtikirja, bon de livraison, albarán, накладная
""")
_VOLUMES = phrases("""
    declared volume, vol, net volume, solid volume, load volume, total volume, m3, cbm, fm, m3fub,
    cubic metres, cubic meters, volumen, festmeter, volym, volum, tilavuus, cubage, objętość,
    miąższość, objem, объем, м3, 材積
""")
_PLATES = _numbered("""
    plate, number plate, licence plate, license plate, registration, reg, truck reg, vehicle reg,
    truck plate, kennzeichen, immatriculation, matrícula
""")

SPECIES_COLUMN = Column("species", _SPECIES, required=True)
"""For lists of species. A manifest may do without."""
COLUMNS = (
    Column(
        "load_id",
        _numbered("load"),
        required=True,
        loose_aliases=_numbered("ticket, ladung, fuhre, lass, kuorma, chargement, carga"),
    ),
    Column("species", _SPECIES, loose_aliases=phrases("timber, wood type, specie")),
    Column(
        "share", phrases("shares, species share, anteil, andel"), numeric=True, loose_aliases=("%",)
    ),
    Column(
        "supplier",
        _SUPPLIERS,
        loose_aliases=phrases("company, company name, firm, firma, sender, consignor, shipper"),
    ),
    Column("document", _DOCUMENTS),
    Column(
        "stacks",
        phrases("stack count, bunks, no of stacks, number of stacks, no of bunks, travar"),
        numeric=True,
    ),
    Column("log_length", ("length", *LENGTHS), numeric=True),
    Column("log_count", COUNTS, numeric=True, loose_aliases=(*QUANTITIES, "total logs")),
    Column(
        "volume",
        _VOLUMES,
        numeric=True,
        loose_aliases=tuple(f"{word} m3" for word in (*QUANTITIES, "total", "net", "declared")),
    ),
    Column("plate", _PLATES, loose_aliases=phrases("truck, lorry, vehicle, lkw")),
    Column(
        "gross_weight",
        phrases("gross wt, gross kg, gross t, gross lb, bruttogewicht, brutto kg, bruttovikt"),
        numeric=True,
    ),
    Column("tare_weight", phrases("tare, tare wt, tara, leergewicht"), numeric=True),
)
FIELDS: dict[str, DeclaredField] = {
    "species": "species",
    "supplier": "supplier",
    "document": "document",
    "stacks": "stacks",
    "log_length": "log_lengths_m",
    "log_count": "log_count",
    "volume": "volume_m3",
    "plate": "plate",
    "gross_weight": "gross_weight_kg",
    "tare_weight": "tare_weight_kg",
}
"""The field of a manifest that each column fills."""

_MOST_PER_LOAD = 2000
"""A column with no smaller number holds order numbers or weights, and no count or volume."""
_NO_DELIVERED_VOLUME = phrases("""
    per, price, cost, value, rate, eur, usd, preis, pris, hinta, prix, precio, cena, цена, 単価,
    note, notes, weight, kg, defect, defects, deduction, cull, rot
""")
"""A heading with one of these may name cubic metres and yet hold none that were delivered."""


def hidden_figures(unread: UnreadColumn, found: Collection[str]) -> list[str]:
    """The columns that a file lacks, and that this one, which is not understood, may stand for."""
    if not unread.numbers:
        return []
    values = [number.value for number in unread.numbers]
    unit = unread.unit or unread.numbers[0].unit
    names_volume = unit == "m3" or unread.mentions(("volume", *_VOLUMES))
    # "Invoice m3" is a volume, though "Invoice" alone describes the load.
    if unread.is_descriptive and (not names_volume or unread.mentions(_NO_DELIVERED_VOLUME)):
        return []
    if unit in ("kg", "t", "lb", "%") or unread.mentions(("diameter", "dia", "top", "sed")):
        may_be = []
    elif names_volume:
        may_be = ["volume"]
    elif unit in ("mm", "cm", "m", "ft") or unread.mentions(("length", *LENGTHS)):
        may_be = ["log_length"]
    elif min(values) > _MOST_PER_LOAD:
        may_be = []
    elif any(value % 1 for value in values):
        may_be = ["volume"]
    else:
        may_be = ["log_count"] if unread.mentions(COUNTS) else ["log_count", "volume"]
    return [name for name in may_be if name not in found]
