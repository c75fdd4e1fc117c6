"""The tables. Each format has a file with the statements that lead to it from the one before.

A released format is never edited. Times are seconds since the epoch on the database's clock. JSON
is stored as text.
"""

from onward.database.schema.format1 import VERSION_1
from onward.database.schema.format2 import VERSION_2

MIGRATIONS = [VERSION_1, VERSION_2]
#: The formats that only add, so that whoever could use the tables before them still can.
ADDITIVE = {2}
