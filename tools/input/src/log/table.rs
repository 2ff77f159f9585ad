//! Tables to rows: Zeek's own format, and what `zeek-cut`, search tools and spreadsheets make.

use super::{
    imda,
    keys::{Column, Dialect, Key, Member, ROOT},
    row::{Cell, Columns, Row},
};
use crate::problem::Problem;
use bstr::ByteSlice;
use std::borrow::Cow;

#[derive(Clone)]
pub struct Table {
    pub separator: String,
    /// Cells may be quoted and span lines. Never so in Zeek's format, where a quote may come from the wire.
    pub is_csv: bool,
    /// A line may be JSON behind what syslog put before it.
    pub has_prefix: bool,
    pub names: Vec<String>,
    meanings: Vec<Option<Column>>,
    columns: Columns,
    set_separator: String,
    unset: String,
    empty: String,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            separator: "\t".into(),
            is_csv: false,
            has_prefix: false,
            names: Vec::new(),
            meanings: Vec::new(),
            columns: Columns::default(),
            set_separator: ",".into(),
            unset: "-".into(),
            empty: "(empty)".into(),
        }
    }
}

impl Table {
    pub fn behind_prefix() -> Self {
        Self { has_prefix: true, ..Self::default() }
    }

    /// Takes in the headers in a block, without parsing its rows.
    pub fn skim(&mut self, block: &[u8]) {
        let starts = memchr::memchr_iter(b'#', block).filter(|&at| at == 0 || block[at - 1] == b'\n');
        for line in starts.filter_map(|at| ByteSlice::lines(&block[at..]).next()) {
            self.direct(&line.to_str_lossy());
        }
    }

    /// The table that a line is the header of. Otherwise its cells, if they look like names.
    pub fn of_header(line: &str) -> Result<Self, Vec<String>> {
        let mut unknown = Vec::new();
        for separator in ['\t', ',', ';', '|'] {
            let names = line.split(separator).map(|name| name.trim().trim_matches('"'));
            let mut table = Self { separator: separator.into(), ..Self::default() };
            table.name_columns(names.filter(|&name| name != "#fields"));
            let Columns { keys, dialects } = table.columns;
            let is_a_sensors = dialects & !Dialect::Any.bit() != 0;
            let telling = [Key::Subject, Key::Chain, Key::EventType, Key::Sni, Key::Message].map(Key::bit);
            if keys.count_ones() > 1 && (is_a_sensors || telling.iter().any(|bit| keys & bit != 0))
                || table.columns.has(Key::Original)
                || table.columns.has(Key::Described)
            {
                table.is_csv = separator != '\t' || line.contains('"') || !table.is_zeeks();
                return Ok(table);
            }
            let is_name = |name: &String| {
                name.len() < 40 && name.starts_with(char::is_alphabetic) && !name.contains([' ', '='])
            };
            if table.names.len() > unknown.len() && table.names.iter().all(is_name) {
                unknown = table.names;
            }
        }
        Err(unknown)
    }

    /// Whether a line is a comment or part of Zeek's header. A row's first cell may start with `#` too.
    pub fn is_remark(&self, line: &str) -> bool {
        let directives = [
            "separator",
            "set_separator",
            "empty_field",
            "unset_field",
            "path",
            "open",
            "close",
            "fields",
            "types",
            " ",
        ];
        line.strip_prefix('#').is_some_and(|rest| {
            self.names.is_empty()
                || directives.iter().any(|name| rest.starts_with(name))
                || !self.is_csv && !rest.contains(&self.separator)
        })
    }

    /// Takes in one of the lines that Zeek starts with `#`. A header may come again, as in logs that
    /// were joined or are followed through rotation.
    pub fn direct(&mut self, line: &str) {
        if let Some(separator) = line.strip_prefix("#separator ") {
            let separator = unescape(separator.trim_end_matches('\t'));
            let separator = if separator.is_empty() { "\t".into() } else { separator.into() };
            *self = Self { separator, has_prefix: self.has_prefix, ..Self::default() };
        } else if let Some(names) = line.strip_prefix("#fields") {
            // zeek-cut may have been given another separator than the one that the log declares.
            if !names.starts_with(&self.separator) && !names.is_empty() {
                self.separator = names.chars().take(1).collect();
            }
            let separator = self.separator.clone();
            self.name_columns(names.split(&separator).skip(1).map(str::trim));
        }
        let settings = [
            ("#set_separator", &mut self.set_separator),
            ("#unset_field", &mut self.unset),
            ("#empty_field", &mut self.empty),
        ];
        for (name, setting) in settings {
            if let Some(value) = line.strip_prefix(name).and_then(|rest| rest.strip_prefix(&self.separator)) {
                *setting = unescape(value.trim_end_matches('\t')).into();
            }
        }
    }

    fn name_columns<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        self.names = names.map(String::from).collect();
        while self.names.pop_if(|name| name.is_empty()).is_some() {}
        self.meanings = self.names.iter().map(|name| Member::named(ROOT, name).column).collect();
        self.columns = Columns::default();
        self.meanings.iter().flatten().for_each(|&column| self.columns.add(column));
        let is_known = self.columns.dialects & !Dialect::Any.bit() != 0
            || self.columns.has(Key::NotAfter)
            || self.columns.has(Key::Server) && self.columns.has(Key::Subject);
        if !is_known && let Some(meanings) = imda::columns(&self.names) {
            meanings.iter().flatten().for_each(|&column| self.columns.add(column));
            self.meanings = meanings;
        }
    }

    fn is_zeeks(&self) -> bool {
        [Dialect::Zeek, Dialect::Ssl, Dialect::X509].iter().any(|&dialect| self.columns.are_of(dialect))
    }

    /// The cells of a line that is not CSV.
    pub fn split<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        let (separator, mut start) = (self.separator.as_bytes(), 0);
        let cuts = memchr::memchr_iter(separator[0], line.as_bytes())
            .filter(move |&at| separator.len() == 1 || line.as_bytes()[at..].starts_with(separator));
        cuts.chain([line.len()]).filter_map(move |end| {
            let cell = line.get(start..end)?;
            start = end + separator.len();
            Some(cell)
        })
    }

    /// Fills a row. Returns false for a blank one, and for the header again.
    pub fn fill<'a>(&self, row: &mut Row<'a>, cells: impl Iterator<Item = &'a str>) -> Result<bool, Problem> {
        let expected = self.meanings.len();
        let (mut found, mut filled, mut is_header) = (0, 0, true);
        (row.columns, row.has_header) = (self.columns, true);
        for cell in cells {
            found += 1;
            if cell.is_empty() {
                continue;
            }
            filled = found;
            is_header = is_header && self.names.get(found - 1).is_some_and(|name| name == cell);
            let Some(&Some(column)) = self.meanings.get(found - 1) else { continue };
            let mut set = |text| row.set(column, Cell::Text(text));
            match cell.as_bytes() {
                // A spreadsheet quotes cells even between tabs.
                [b'"', .., b'"'] if !self.is_csv => {
                    let inside = cell[1..cell.len() - 1].replace("\"\"", "\"");
                    self.values(column, &inside, |text| set(text.into_owned().into()));
                }
                // No name starts with a space, though one may end with it.
                [b' ', ..] => self.values(column, cell.trim_ascii(), set),
                _ => self.values(column, cell, set),
            }
        }
        match filled {
            0 => Ok(false),
            _ if expected == 0 => Err(Problem::NoHeader),
            _ if filled > expected || found < expected && !self.columns.has(Key::Described) => {
                Err(Problem::Width { found: found.min(filled.max(expected)), expected })
            }
            _ => Ok(!is_header),
        }
    }

    /// Gives a cell's value, or each of its items.
    fn values<'a>(&self, column: Column, cell: &'a str, mut give: impl FnMut(Cow<'a, str>)) {
        let mut plain = |item: &'a str| give(if self.is_zeeks() { unescape(item) } else { item.into() });
        match column.key {
            Key::Subject | Key::Issuer if cell == self.empty => plain(""),
            Key::Mark | Key::Foreign => {}
            _ if cell.is_empty() || cell == self.unset || cell == self.empty => {}
            Key::Original | Key::Message | Key::Described => give(cell.into()),
            Key::Chain => {
                cell.split(',').for_each(|item| plain(item.trim_matches(['[', ']', '"', '\'', ' '])))
            }
            Key::Verdict if column.name.ends_with("reasons") || column.name == "findings" => {
                cell.split(&self.set_separator).for_each(|item| plain(item.trim()));
            }
            _ => plain(cell),
        }
    }
}

/// Zeek writes `\\` for a backslash and `\xHH` for a separator or an odd byte.
fn unescape(cell: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\\', cell.as_bytes()).is_none() {
        return cell.into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(cell.len()), cell.as_bytes());
    loop {
        rest = match rest {
            [b'\\', b'x', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                bytes.extend(const_hex::decode_to_array::<_, 1>([*high, *low]).unwrap_or_default());
                rest
            }
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return String::from_utf8_lossy(&bytes).into_owned().into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(directives: &[&str], line: &str) -> Result<[Option<String>; 2], Problem> {
        let (mut table, mut row) = (Table::default(), Row::new());
        directives.iter().for_each(|line| table.direct(line));
        table.fill(&mut row, table.split(line))?;
        Ok([Key::Subject, Key::Issuer].map(|key| row.name(key).map(String::from)))
    }

    #[test]
    fn the_header_says_how_cells_are_written() {
        let header = ["#separator \\x7c\\x7c", "#unset_field||NULL", "#fields||ts||subject||issuer"];
        assert_eq!(names(&header, "1||CN=a|b\\x7c\\x7c\\\\,||NULL"), Ok([Some("CN=a|b||\\,".into()), None]));
    }

    #[test]
    fn empty_is_not_unset() {
        assert_eq!(
            names(&["#fields\tts\tsubject\tissuer"], "1\t(empty)\t-"),
            Ok([Some(String::new()), None])
        );
    }

    #[test]
    fn a_row_must_fit_its_header() {
        let header = ["#fields\tts\tsubject\tissuer"];
        assert_eq!(names(&header, "1\ta"), Err(Problem::Width { found: 2, expected: 3 }));
        assert_eq!(names(&header, "1\ta\tb\tc"), Err(Problem::Width { found: 4, expected: 3 }));
        assert!(names(&header, "1\ta\tb\t\t").is_ok());
    }
}
