//! The names in `mt_event_progression`: `Name:All`, `Name:V2:All`, and either with `:tenant` after it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardName {
    pub projection: String,
    pub version: u32,
    pub key: String,
    pub tenant: Option<String>,
}

impl ShardName {
    pub fn parse(name: &str) -> Self {
        let (projection, rest) = name.split_once(':').unwrap_or((name, "All"));
        let versioned = rest.split_once(':').and_then(|(first, rest)| Some((Self::version_in(first)?, rest)));
        let (version, rest) = versioned.unwrap_or((1, rest));
        let (key, tenant) = rest.split_once(':').map_or((rest, None), |(key, tenant)| (key, Some(tenant.to_owned())));
        Self { projection: projection.to_owned(), version, key: key.to_owned(), tenant }
    }

    pub fn version_in(part: &str) -> Option<u32> {
        part.strip_prefix(['v', 'V'])?.parse().ok()
    }

    /// Whether the two cover any of the same events. One with no tenant covers every tenant's.
    pub fn overlaps(&self, other: &Self) -> bool {
        let tenants_overlap =
            self.tenant.as_ref().zip(other.tenant.as_ref()).is_none_or(|(one, other)| alike(one, other));
        self.version == other.version
            && alike(&self.projection, &other.projection)
            && alike(&self.key, &other.key)
            && tenants_overlap
    }

    /// Whether a caller means this shard by a projection's name or a whole shard name.
    pub fn is_meant_by(&self, name: &str) -> bool {
        if name.contains(':') { self.overlaps(&Self::parse(name)) } else { alike(&self.projection, name) }
    }
}

impl std::fmt::Display for ShardName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = if self.version > 1 { format!(":V{}", self.version) } else { String::new() };
        write!(formatter, "{}{version}:{}", self.projection, self.key)?;
        self.tenant.iter().try_for_each(|tenant| write!(formatter, ":{tenant}"))
    }
}

/// Workers' URIs have these names in lower case.
pub fn alike(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}
