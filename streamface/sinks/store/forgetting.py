"""Removes one person from a store, down to the bytes."""

import json

from streamface.errors import OutputError
from streamface.sinks.store.database import Database, drop_unused_portraits, parsed


def forget(database: Database, person: str) -> int:
    """Deletes the sightings that are, or may be, of a person, and takes the name out of the rest.

    Returns how many went.
    """
    quoted = json.dumps(person)
    with database.transaction() as connection:
        deleted = connection.execute(
            "DELETE FROM sightings WHERE person = :name OR alerted = :name "
            " OR portrait IS NOT NULL AND json_extract(line, '$.candidates[0].person') = :name",
            {"name": person},
        ).rowcount
        connection.execute("DELETE FROM events WHERE person = ?", (person,))
        for table in ("sightings", "events"):
            for row_id, text in connection.execute(
                f"SELECT id, line FROM {table} WHERE instr(line, ?)", (quoted,)
            ).fetchall():
                line = parsed(text)
                if "candidates" in line:
                    line["candidates"] = [each for each in line["candidates"] if each["person"] != person]
                    connection.execute(f"UPDATE {table} SET line = ? WHERE id = ?", (json.dumps(line), row_id))
        drop_unused_portraits(connection)
    database.rows("VACUUM")  # an index may still hold the name in a page's unused space
    if not database.empty_log():
        raise OutputError("another program is holding the store open, so old pages remain in its log: run this again")
    return deleted


def names_in(database: Database) -> list[str]:
    return [
        row[0] for row in database.rows("SELECT DISTINCT person FROM sightings WHERE person IS NOT NULL ORDER BY 1")
    ]
