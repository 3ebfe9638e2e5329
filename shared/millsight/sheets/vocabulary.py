"""Words that tally sheets and manifests share, in the languages of the timber trade."""


def phrases(listed: str) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in listed.split(","))


COUNTS = phrases("""
    count, pieces, piece count, pcs, pce, pces, logs, log count, logs count, stems, stem count,
    number of logs, no of logs, nr of logs, num logs, no logs, n logs, # logs, # of logs,
    count of logs, qty of logs, log qty, log quantity, number of pieces, no of pieces, no of pcs,
    # of pieces, # pcs, no pcs, number of stems, no of stems,
    anzahl, stück, stueck, stückzahl, stk, stck, anzahl stämme, antal, antal stockar, stockar,
    antall, kpl, kappaleet, kappalemäärä, lukumäärä, nombre de grumes, nombre de pièces, nb, nbre,
    piezas, trozas, peças, pezzi, aantal, sztuk, szt, sztuki, liczba sztuk, počet, počet kusů, ks,
    количество, кол-во, штук, шт, 本数, 根数
""")
QUANTITIES = phrases("quantity, qty, menge, quantité, cantidad, quantidade, quantità, ilość, 数量")
"""Of logs or of cubic metres."""
LENGTHS = phrases("""
    log length, log lengths, lengths, len, lgth, länge, laenge, längd, lengde, længde, pituus,
    longueur, longitud, largo, comprimento, lunghezza, lengte, długość, délka, длина,
    長さ, 材長, 长度
""")
TOTALS = phrases("""
    total, totals, subtotal, subtotals, tot, sum, sums, summary, overall, altogether, ∑, σ,
    average, averages, avg, mean, median, min, max, minimum, maximum, all logs,
    carried forward, brought forward,
    gesamt, insgesamt, zusammen, übertrag, mittel, mittelwert, durchschnitt,
    totalt, medel, medeltal, genomsnitt, snitt, i alt, gjennomsnitt, gennemsnit,
    yhteensä, yht, keskiarvo, totaux, somme, moyenne, totales, suma, promedio, soma, média,
    totale, subtotale, totaal, subtotaal, gemiddelde, razem, ogółem, średnia, celkem, součet,
    mezisoučet, průměrně, spolu, kokku, kopā, iš viso, összesen, toplam, jumlah, ukupno, skupaj,
    итого, итог, всего, сумма, среднее, разом, всього, 計
""")
TOTAL_ENDINGS = (
    "subtotal",
    "summe",
    "summa",
    "合計",
    "小計",
    "総計",
    "平均",
    "合计",
    "小计",
    "总计",
)
"""For compounds such as Zwischensumme, and scripts without spaces."""
DESCRIPTIONS = phrases("""
    grade, quality, class, sort, assortment, product, species, price, cost, value, rate, eur, usd,
    date, year, month, week, day, time, note, notes, remark, remarks, comment, comments, stack,
    pile, deck, bin, lot, batch, load, order, contract, invoice, ticket, site, stand, compartment,
    block, zone, driver, phone, scaler, row, line, index, item, seq, tree, age, defect, defects,
    deduction, cull, rot, sweep, trim, bark, moisture, weight, distance, km, latitude, longitude,
    güte, qualität, klasse, stärkeklasse, sorte, preis, datum, polter, los, lfd, pos, gewicht,
    kvalitet, klass, pris, vikt, laatu, hinta, qualité, prix, poids, calidad, precio, peso,
    klasa, cena, сорт, цена, 等級, 単価
""")
"""A heading with one of these words heads no count or size."""
IDENTIFIERS = phrases("no, nr, number, nummer, id, code, ref, #")
"""Nor does one that ends in one of these."""
