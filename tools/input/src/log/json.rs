//! JSON to rows: flat or nested, alone, in arrays, or inside the wrappers of other tools.

use super::{
    keys::{Dialect, Key, Member, ROOT, Scope},
    row::{Cell, Row},
};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::{borrow::Cow, fmt};

/// Lines inside lines, as when Logstash ships to Splunk.
const MAX_EMBEDDING: usize = 3;
const MAX_NAMES: usize = 4096;
const NAMES_SHOWN: usize = 12;

/// Remembers what each name means, since a log has few.
#[derive(Default)]
pub struct Names {
    by_scope: Vec<ahash::AHashMap<Box<str>, Member>>,
    /// The names of the last record, in order. The next nearly always has the same.
    recent: Vec<(Scope, String, Member)>,
    place: usize,
    /// The first of a record's own, for messages.
    pub found: Vec<String>,
}

impl Names {
    #[inline]
    fn member(&mut self, scope: Scope, name: &str) -> Member {
        self.place += 1;
        match self.recent.get(self.place - 1) {
            Some(recent) if recent.0 == scope && recent.1 == name => recent.2,
            _ => self.unexpected(scope, name),
        }
    }

    fn unexpected(&mut self, scope: Scope, name: &str) -> Member {
        let member = self.look_up(scope, name);
        if self.place <= MAX_NAMES && name.len() <= Member::MAX_NAME {
            self.recent.resize(self.recent.len().max(self.place), (Scope::MAX, String::new(), member));
            let recent = &mut self.recent[self.place - 1];
            (recent.0, recent.2) = (scope, member);
            name.clone_into(&mut recent.1);
        }
        member
    }

    fn look_up(&mut self, scope: Scope, name: &str) -> Member {
        if let Some(&member) = self.by_scope.get(scope).and_then(|known| known.get(name)) {
            return member;
        }
        self.by_scope.resize_with(self.by_scope.len().max(scope + 1), Default::default);
        let (member, known) = (Member::named(scope, name), &mut self.by_scope[scope]);
        if known.len() < MAX_NAMES && name.len() <= Member::MAX_NAME {
            known.insert(name.into(), member);
            if scope == ROOT && self.found.len() < NAMES_SHOWN {
                self.found.push(name.into());
            }
        }
        member
    }

    /// Replaces a row by the sensor's own line, if it carries that as text.
    pub fn unwrap(&mut self, row: &mut Row<'_>) {
        for _ in 0..MAX_EMBEDDING {
            let message = row.peek(Key::Message).filter(|_| !row.columns.are_of(Dialect::Zeek));
            let Some(line) = row.peek(Key::Original).or(message).and_then(without_prefix) else { return };
            let mut inner = Row::new();
            let walk = Walk { names: self, emit: &mut |_, _| {}, row: &mut inner, member: RECORD, depth: 0 };
            if walk.deserialize(&mut serde_json::Deserializer::from_str(line)).is_err()
                || inner.columns.keys == 0
            {
                return;
            }
            *row = inner.into_owned();
        }
    }

    /// Emits the records in the deserializer's next value.
    pub fn read<'de, D: Deserializer<'de>>(
        &mut self,
        json: D,
        emit: &mut Emit<'_, 'de>,
    ) -> Result<(), D::Error> {
        Records { names: self, emit }.deserialize(json)
    }
}

/// From where the JSON starts, after what syslog or a shipper put before it.
pub fn without_prefix(line: &str) -> Option<&str> {
    let start = line.match_indices('{').find(|(at, _)| line[at + 1..].trim_start().starts_with('"'))?.0;
    Some(line[start..].trim_end().trim_end_matches(']'))
}

pub type Emit<'e, 'de> = dyn FnMut(&mut Row<'de>, &Names) + 'e;

const RECORD: Member = Member { column: None, scope: Some(ROOT) };

/// One record, or an array of them.
struct Records<'w, 'e, 'de> {
    names: &'w mut Names,
    emit: &'w mut Emit<'e, 'de>,
}

impl<'de> DeserializeSeed<'de> for Records<'_, '_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        self.names.place = 0;
        let mut row = Row::new();
        let walk = Walk { names: self.names, emit: self.emit, row: &mut row, member: RECORD, depth: 0 };
        if walk.deserialize(json)? != Found::Object {
            return Ok(());
        }
        self.names.unwrap(&mut row);
        (self.emit)(&mut row, self.names);
        Ok(())
    }
}

#[derive(PartialEq)]
enum Found {
    Value,
    Object,
    /// A list of records, each of which has been emitted. What holds it is no record itself.
    Records,
}

/// Puts one value into a row.
struct Walk<'w, 'e, 'de> {
    names: &'w mut Names,
    emit: &'w mut Emit<'e, 'de>,
    row: &'w mut Row<'de>,
    member: Member,
    /// How many wrappers it is inside.
    depth: u8,
}

impl<'e, 'de> Walk<'_, 'e, 'de> {
    #[inline]
    fn inner(&mut self, member: Member) -> Walk<'_, 'e, 'de> {
        let depth = self.depth.saturating_add((member.scope == Some(ROOT)).into());
        Walk { names: self.names, emit: self.emit, row: self.row, member, depth }
    }

    #[inline(always)]
    fn set<E>(self, cell: Option<Cell<'de>>) -> Result<Found, E> {
        if let Some(column) = self.member.column {
            self.row.columns.add(column);
            cell.into_iter().for_each(|cell| self.row.set(column, cell));
        }
        Ok(Found::Value)
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_, '_, 'de> {
    type Value = Found;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Found, D::Error> {
        match self.member {
            Member { column: None, scope: None } => {
                json.deserialize_ignored_any(IgnoredAny).map(|_| Found::Value)
            }
            _ => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Walk<'_, '_, 'de> {
    type Value = Found;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Found, E> {
        self.set(Some(Cell::Text(text.into())))
    }

    fn visit_str<E>(self, text: &str) -> Result<Found, E> {
        self.set(Some(Cell::Text(Cow::Owned(text.into()))))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Found, E> {
        self.set(Some(Cell::Text(if flag { "T" } else { "F" }.into())))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Found, E> {
        self.set(Some(Cell::Number(number)))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Found, E> {
        self.set(Some(Cell::Number(number as f64)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Found, E> {
        self.set(Some(Cell::Number(number as f64)))
    }

    fn visit_unit<E>(self) -> Result<Found, E> {
        self.set(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Found, A::Error> {
        if self.member.scope == Some(ROOT) {
            let mut count = 0;
            let emit = &mut |row: &mut Row<'de>, names: &Names| {
                count += 1;
                (self.emit)(row, names)
            };
            while items.next_element_seed(Records { names: self.names, emit })?.is_some() {}
            return Ok(if count > 0 { Found::Records } else { Found::Value });
        }
        let item = Member { scope: None, ..self.member };
        while items.next_element_seed(self.inner(item))?.is_some() {}
        self.set(None)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Found, A::Error> {
        let Some(scope) = self.member.scope else {
            return IgnoredAny.visit_map(members).map(|_| Found::Value);
        };
        let mut found = Found::Object;
        while let Some(Name(name)) = members.next_key()? {
            let member = self.names.member(scope, &name);
            let member = if self.depth > 0 { member.wrapped() } else { member };
            if members.next_value_seed(self.inner(member))? == Found::Records {
                found = Found::Records;
            }
        }
        Ok(found)
    }
}

/// A key, which is borrowed where the input allows it.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[cfg(test)]
mod tests {
    use super::*;

    fn servers(json: &str) -> Vec<String> {
        let mut found = Vec::new();
        let emit = &mut |row: &mut Row<'_>, _: &Names| {
            found.push(row.peek(Key::Server).unwrap_or("none").to_owned());
        };
        Names::default().read(&mut serde_json::Deserializer::from_str(json), emit).unwrap();
        found
    }

    #[test]
    fn a_record_is_found_inside_its_wrappers() {
        for json in [
            r#"{"id":{"resp_h":"a"}}"#,
            r#"[{"dest_ip":"a"}]"#,
            r#"{"took":1,"hits":{"total":{"value":1},"hits":[{"_id":"7","_source":{"destination":{"ip":["a"]}}}]}}"#,
            r#"{"dest_ip":"the shipper's","data":{"dest_ip":"a"}}"#,
            r#"{"result":{"_raw":"Jun 1 host suricata: {\"dest_ip\":\"a\"}"}}"#,
            r#"{"dest_ip":"a","flow":{"dest_ip":"b"},"message":"{not JSON"}"#,
        ] {
            assert_eq!(servers(json), ["a"], "{json}");
        }
    }

    #[test]
    fn a_message_that_zeek_saw_on_the_wire_is_not_a_record() {
        assert_eq!(servers(r#"{"ts":1,"message":"{\"dest_ip\":\"a\"}"}"#), ["none"]);
    }
}
