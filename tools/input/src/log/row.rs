//! One row of any log, by what its columns mean.

use super::keys::{Column, Dialect, KEYS, Key};
use crate::{capture::Micros, problem::Problem, time};
use leafscore_core::Verdict;
use std::{
    borrow::Cow,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

pub enum Cell<'a> {
    Text(Cow<'a, str>),
    Number(f64),
}

impl<'a> Cell<'a> {
    fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string().into(),
        }
    }
}

/// The columns that a row or a log has, with a value or without.
#[derive(Clone, Copy, Default)]
pub struct Columns {
    pub keys: u64,
    pub dialects: u8,
}

impl Columns {
    pub fn add(&mut self, column: Column) {
        self.keys |= column.key.bit();
        self.dialects |= column.dialect.bit();
    }

    pub fn has(self, key: Key) -> bool {
        self.keys & key.bit() != 0
    }

    pub fn are_of(self, dialect: Dialect) -> bool {
        self.dialects & dialect.bit() != 0
    }
}

/// Values are parsed only when they are taken, since other logs use some of the names for other things.
pub struct Row<'a> {
    pub columns: Columns,
    /// Its columns are the log's. Otherwise they are only those that have a value here.
    pub has_header: bool,
    pub chain: Vec<Cow<'a, str>>,
    verdict: Option<Result<Box<Verdict>, Problem>>,
    cells: [Option<Cell<'a>>; KEYS],
    ranks: [u16; KEYS],
}

impl<'a> Row<'a> {
    pub fn new() -> Self {
        Self {
            columns: Columns::default(),
            has_header: false,
            chain: Vec::new(),
            verdict: None,
            cells: [const { None }; KEYS],
            ranks: [u16::MAX; KEYS],
        }
    }

    /// Takes a value, or the next item of a list. Of most lists only the first item matters.
    #[inline(always)]
    pub fn set(&mut self, column: Column, cell: Cell<'a>) {
        let rank = &mut self.ranks[column.key as usize];
        match column.key {
            Key::Verdict | Key::Chain => self.add_item(column, cell),
            key if column.rank < *rank => (*rank, self.cells[key as usize]) = (column.rank, Some(cell)),
            _ => {}
        }
    }

    fn add_item(&mut self, column: Column, cell: Cell<'a>) {
        let rank = &mut self.ranks[column.key as usize];
        match column.key {
            Key::Verdict => {
                if let Ok(verdict) = self.verdict.get_or_insert_with(|| Ok(Box::default()))
                    && let Err(error) = verdict.read_field(column.name, &cell.into_text())
                {
                    self.verdict = Some(Err(Problem::Verdict(error.to_string())));
                }
            }
            Key::Chain if column.rank < *rank => self.chain = vec![cell.into_text()],
            Key::Chain if column.rank == *rank => self.chain.push(cell.into_text()),
            _ => {}
        }
        *rank = column.rank.min(*rank);
    }

    pub fn into_owned(self) -> Row<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        let cells = self.cells.map(|cell| match cell? {
            Cell::Text(text) => Some(Cell::Text(own(text))),
            Cell::Number(number) => Some(Cell::Number(number)),
        });
        let Self { columns, has_header, verdict, ranks, .. } = self;
        Row { columns, has_header, chain: self.chain.into_iter().map(own).collect(), verdict, cells, ranks }
    }

    pub fn is_set(&self, key: Key) -> bool {
        self.ranks[key as usize] < u16::MAX
    }

    pub fn peek(&self, key: Key) -> Option<&str> {
        match &self.cells[key as usize] {
            Some(Cell::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// A value that may be empty.
    pub fn name(&mut self, key: Key) -> Option<Cow<'a, str>> {
        self.cells[key as usize].take().map(Cell::into_text)
    }

    pub fn text(&mut self, key: Key) -> Option<Cow<'a, str>> {
        self.name(key).filter(|text| !text.is_empty())
    }

    pub fn verdict(&mut self) -> Result<Option<Box<Verdict>>, Problem> {
        self.verdict.take().transpose()
    }

    pub fn flag(&mut self, key: Key) -> Result<Option<bool>, Problem> {
        self.parsed(key, "true or false", |text| {
            let is = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let is_true = is(["T", "true", "1", "yes", "y"]);
            (is_true || is(["F", "false", "0", "no", "n"])).then_some(is_true)
        })
    }

    pub fn time(&mut self, key: Key) -> Result<Option<Micros>, Problem> {
        match self.cells[key as usize] {
            Some(Cell::Number(number)) => Ok(Some(time::from_number(number))),
            _ => self.text(key).map(|text| time::parse(&text)).transpose(),
        }
    }

    pub fn whole<N: TryFrom<u64>>(&mut self, key: Key, expected: &'static str) -> Result<Option<N>, Problem> {
        if let Some(Cell::Number(number)) = self.cells[key as usize]
            && number == number as u64 as f64
            && let Ok(number) = N::try_from(number as u64)
        {
            return Ok(Some(number));
        }
        self.parsed(key, expected, |text| text.parse().ok().or_else(|| spelled_number(text))?.try_into().ok())
    }

    /// Not checked, for a value that is only nice to have.
    pub fn number(&self, key: Key) -> Option<f64> {
        match self.cells[key as usize].as_ref()? {
            Cell::Text(text) => text.parse().ok(),
            Cell::Number(number) => Some(*number),
        }
    }

    pub fn endpoint(&mut self, address: Key, port: Key) -> Result<Option<SocketAddr>, Problem> {
        let port = self.whole(port, "a port")?.unwrap_or(0);
        self.parsed(address, "an address", |text| {
            if let Ok(address) = text.parse::<Ipv4Addr>() {
                return Some((address, port).into());
            }
            let alone = text.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| (address, port).into());
            let endpoint: SocketAddr = alone.or_else(|_| text.parse()).ok()?;
            Some((endpoint.ip().to_canonical(), endpoint.port()).into())
        })
    }

    /// The same for every event of one connection.
    pub fn flow(&self) -> Option<u64> {
        const HASHER: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);
        match self.cells[Key::Flow as usize].as_ref()? {
            Cell::Text(uid) => Some(HASHER.hash_one(uid)),
            Cell::Number(number) => Some(number.to_bits()),
        }
    }

    fn parsed<T>(
        &mut self,
        key: Key,
        expected: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let refused =
            || Problem::Value { column: key.name(self.columns.dialects), value: text.to_string(), expected };
        parse(text.trim_ascii()).map(Some).ok_or_else(refused)
    }
}

/// A whole number with a spreadsheet's thousands separators, `.0` or exponent, or Zeek's `/tcp`.
fn spelled_number(text: &str) -> Option<u64> {
    if text.contains(['e', 'E']) {
        let number: f64 = text.parse().ok()?;
        return (number == f64::from(number as u32)).then_some(number as u64);
    }
    let endings = [".0", ".00", ",0", ",00", "/tcp", "/udp"];
    let whole = endings.iter().find_map(|ending| text.strip_suffix(ending)).unwrap_or(text);
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next()?.to_owned();
    groups.try_fold(first, |digits, group| (group.len() == 3).then(|| digits + group))?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn whole_numbers_are_read_as_spreadsheets_write_them() {
        for text in ["1,200", "1.200", "1 200", "1200.0", "1200,00", "1.2E+03", "1200/tcp"] {
            assert_eq!(super::spelled_number(text), Some(1200), "{text}");
        }
        for text in ["12.5", "-3", "1,20", "many"] {
            assert_eq!(super::spelled_number(text), None, "{text}");
        }
    }
}
