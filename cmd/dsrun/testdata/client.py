"""Uses a server as a notebook would. TestPython runs it."""

import datetime
import decimal
import os
import threading

import pandas
from adbc_driver_manager import dbapi


def connect() -> dbapi.Connection:
    options: dict[str, str] = {
        "uri": "grpc://127.0.0.1:31337",
        "adbc.flight.sql.authorization_header": "Bearer " + os.environ["DUCKSPLIT_TOKEN"],
    }
    return dbapi.connect(driver="adbc_driver_flightsql", db_kwargs=options, autocommit=True)


def fails(cursor: dbapi.Cursor, sql: str, phrase: str) -> None:
    try:
        cursor.execute(sql)
        cursor.fetchall()
    except dbapi.Error as error:
        assert phrase in str(error), error
    else:
        raise AssertionError(sql)


with connect() as db, db.cursor() as cursor:
    frame: pandas.DataFrame = pandas.read_sql(
        "SELECT name, count(*) AS n FROM sales JOIN shops USING (shop) GROUP BY name ORDER BY name", db
    )
    assert frame.to_dict("list") == {"name": [f"shop {i}" for i in range(7)], "n": [2] * 7}, frame

    cursor.execute("SELECT max(id) FROM sales WHERE shop = ? AND item <> ?", (3, "it's"))
    assert cursor.fetchall() == [(10,)]
    values = (None, True, 1.5, "é", b"\0", decimal.Decimal("-1.50"), datetime.date(2025, 1, 2), datetime.datetime(2025, 1, 2, 3, 4, 5, 6), [1, 2])
    cursor.execute("SELECT " + ", ".join("?" * len(values)), values)
    assert cursor.fetchall() == [values]

    cursor.execute("CREATE TEMP TABLE wide AS SELECT i, repeat('x', 10_000) AS s FROM range(5000) r(i)")
    cursor.execute("FROM wide")
    frame = cursor.fetch_df()
    assert frame.i.tolist() == list(range(5000)) and frame.s.str.len().eq(10_000).all()

    assert db.adbc_get_table_schema("shops").names == ["shop", "name"]
    assert db.adbc_get_info()["vendor_name"] == "ducksplit"
    schemas = db.adbc_get_objects().read_all().to_pylist()[0]["catalog_db_schemas"]
    assert [table["table_name"] for table in schemas[0]["db_schema_tables"]] == ["sales", "shops"]

    fails(cursor, "FROM 'sales/'", "not allowed")
    timer = threading.Timer(2, cursor.adbc_cancel)
    timer.start()
    fails(cursor, "SELECT sum(hash(i)) FROM range(1_000_000_000_000_000) r(i)", "ancel")
    timer.join()
    cursor.execute("SELECT 42")
    assert cursor.fetchall() == [(42,)]

print("ok")
