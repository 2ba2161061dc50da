"""Delete runs, and give their space back."""

from collections.abc import Collection

from orderwood.errors import InputError
from orderwood.storage.flushing import erase, note_waste
from orderwood.storage.store import Store

FAMILY = "SELECT run_id, kind, dataset, status FROM runs WHERE $1 IN (run_id, parent_id) ORDER BY run_id"
_UNUSED = "FROM units WHERE key NOT IN (SELECT key FROM run_units)"


def delete(store: Store, run_id: int, agreed: Collection[int]) -> list[int]:
    """Delete a run, the runs made from it, and the units that no other run uses. Returns the runs' numbers.

    A run made from it since the user `agreed` to those numbers stops it.
    """
    with store.writing() as opened:
        connection = opened.connection
        family = connection.execute(FAMILY, [run_id]).fetchall()
        for number, _, _, status in family:
            if status == "running":
                raise InputError(f"Run {number} is still running. Stop it first.")
            if number not in agreed:
                raise InputError(f"Run {number} has just been made from run {run_id}, so nothing was deleted.")
        connection.begin()
        for number, *_ in family:
            erase(opened, number)
        note_waste(connection, f"(SELECT sum(size + 32) {_UNUSED})")
        connection.execute(f"DELETE {_UNUSED}")
        connection.commit()
    store.compact_if_wasteful()
    return [number for number, *_ in family]
