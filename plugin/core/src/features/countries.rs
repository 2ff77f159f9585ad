//! The country codes of ISO 3166-1.

pub fn is_country(code: &str) -> bool {
    let &[first, second] = code.as_bytes() else {
        return false;
    };
    let seconds: &[u8] = match first {
        b'A' => b"DEFGILMOQRSTUWXZ",
        b'B' => b"ABDEFGHIJLMNOQRSTVWYZ",
        b'C' => b"ACDFGHIKLMNORUVWXYZ",
        b'D' => b"EJKMOZ",
        b'E' => b"CEGHRST",
        b'F' => b"IJKMOR",
        b'G' => b"ABDEFGHILMNPQRSTUWY",
        b'H' => b"KMNRTU",
        b'I' => b"DELMNOQRST",
        b'J' => b"EMOP",
        b'K' => b"EGHIMNPRWYZ",
        b'L' => b"ABCIKRSTUVY",
        b'M' => b"ACDEFGHKLMNOPQRSTUVWXYZ",
        b'N' => b"ACEFGILOPRUZ",
        b'O' => b"M",
        b'P' => b"AEFGHKLMNRSTWY",
        b'Q' => b"A",
        b'R' => b"EOSUW",
        b'S' => b"ABCDEGHIJKLMNORSTVXYZ",
        b'T' => b"CDFGHJKLMNORTVWZ",
        b'U' => b"AGMSYZ",
        b'V' => b"ACEGINU",
        b'W' => b"FS",
        b'Y' => b"ET",
        b'Z' => b"AMW",
        _ => b"",
    };
    seconds.contains(&second)
}
