import io

from openpyxl import Workbook


def workbook(*, merged=(), hidden=(), **sheets):
    """An .xlsx file with the rows of each named sheet. `merged` ranges are on the first."""
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.worksheets[0].merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()
