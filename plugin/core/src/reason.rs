//! The stable codes that explain a score.

use crate::named::named;

macro_rules! reasons {
    ($($variant:ident = $code:literal, $words:literal;)*) => {
        named! {
            /// Why a score is high. Rules match on the codes, so they never change.
            Reason { $($variant = $code,)* }
        }

        impl Reason {
            /// The reason as a phrase, for a notice.
            pub fn words(self) -> &'static str {
                [$($words,)*][self as usize]
            }
        }
    };
}

reasons! {
    NameLayout = "name_layout", "which name fields there are, their order and their encoding";
    NamePattern = "name_pattern", "the length and form of the values in the names";
    Extensions = "extension_pattern", "the set, order and values of the extensions";
    Serial = "serial_pattern", "the size or value of the serial number";
    Lifetime = "lifetime_pattern", "the length of the validity period";
    Key = "key_and_signature", "the choice of key and signature algorithm";
    Issuer = "issuer_pattern", "how the issuer relates to the subject and the chain";
    Age = "certificate_age", "the certificate's age when it was seen";
    Hello = "client_hello", "the client's hello";
    HostName = "host_name_pattern", "the form of the host names";
    EmptyFields = "empty_name_fields", "name fields that are present but empty";
    EmptyIssuer = "empty_issuer", "an issuer with no name at all";
    MadeUpWords = "made_up_words", "names that look generated";
    RepeatedValues = "repeated_values", "one value repeated across the name";
    DerivedFields = "derived_name_fields", "name fields computed from one another";
    InvalidCountry = "invalid_country", "a country that is no country code";
    ToolWords = "known_tool_words", "words that an attack tool writes";
    UnfilledPrompts = "unfilled_prompts", "OpenSSL's prompts left at their defaults";
    TutorialName = "tutorial_name", "a name from a tutorial that malware also copied";
    FamousBrand = "famous_brand", "a famous brand's name, or a look-alike";
    PublicCaName = "public_ca_name", "a public CA's name on a certificate unlike that CA's";
    PhishingName = "phishing_like_name", "host names that resemble those of phishing sites";
    SniMismatch = "sni_mismatch", "the client asked for a public name that the certificate lacks";
    Defects = "malformed_fields", "fields that break the X.509 standard";
    HomeMadeOutside = "home_made_outside", "a home-made certificate on an outside server";
    ForgedIssuer = "forged_issuer", "a public CA's name without that CA's signature";
    ListedServer = "listed_server", "the server is on a blocklist";
    Listed = "listed_certificate", "the certificate is on a blocklist";
    ListedJa3 = "listed_ja3", "the client's JA3 is on a list";
    RiskyCa = "risky_ca", "the issuer often signs for risky sites";
    UnknownName = "unknown_name", "a program that is no browser asks for a little-known name that resembles malware's";
    Beacon = "beacon", "regular visits to a server that few clients use";
    NewServer = "new_server", "a server that the site had not used";
}

impl Reason {
    pub(crate) fn is_from_a_forest(self) -> bool {
        (self as usize) < Self::HomeMadeOutside as usize
    }

    /// A reason that states a fact holds only where a tree found its feature high. Where the tree
    /// found it low, this is the neutral reason to give instead.
    pub(crate) fn when_low(self) -> Option<Self> {
        match self {
            _ if self as usize <= Self::HostName as usize => Some(self),
            Self::MadeUpWords | Self::RepeatedValues => Some(Self::NamePattern),
            _ => None,
        }
    }
}
