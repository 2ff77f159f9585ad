//! The versions of the database.

use anyhow::{Result, bail};
use rusqlite::Connection;

/// "leaf", in the header of the file.
const APPLICATION_ID: i64 = 0x6c65_6166;
const VERSION: i64 = 2;

/// For a writer, within its transaction. Returns whether the tables had to be made or changed.
pub fn make_or_upgrade(connection: &Connection) -> Result<bool> {
    if connection.query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))? {
        connection.execute_batch(include_str!("1.sql"))?;
        connection
            .execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1"))?;
    }
    let is_old = version(connection)? == 1;
    if is_old {
        connection.execute_batch(include_str!("2.sql"))?;
        connection.execute_batch(&format!(
            "ALTER TABLE counted ADD contact INTEGER; ALTER TABLE counted ADD time INTEGER;
             ALTER TABLE counted ADD count INTEGER; PRAGMA user_version = {VERSION}"
        ))?;
    }
    connection.execute_batch(include_str!("stored.sql"))?;
    Ok(is_old)
}

/// For a reader: makes any version look like the latest, and changes nothing in the file.
pub fn view_as_latest(connection: &Connection) -> Result<()> {
    if version(connection)? == 1 {
        connection.execute_batch(&include_str!("2.sql").replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
        connection.execute_batch(
            "CREATE TEMP VIEW counted AS SELECT record, NULL AS contact, NULL AS time, NULL AS count FROM main.counted",
        )?;
    }
    Ok(connection.execute_batch(include_str!("stored.sql"))?)
}

fn version(connection: &Connection) -> Result<i64> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
        (APPLICATION_ID, version) => {
            bail!("the database has schema version {version}; this release reads versions 1 to {VERSION}")
        }
        _ => bail!("not a leafscore database"),
    }
}
