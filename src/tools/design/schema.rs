//! An event type's JSON Schema, read as the properties and .NET types that it came from.

use std::collections::HashSet;

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::Value;

/// References may form cycles, or multiply at each level. Past these bounds a type is just `object`.
const MAX_DEPTH: usize = 8;
const MAX_NODES: usize = 5_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    /// The name of the .NET type.
    pub title: Option<String>,
    pub properties: Vec<Property>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Property {
    pub name: String,
    pub ty: Type,
    pub required: bool,
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub json: String,
    pub format: Option<String>,
    pub nullable: bool,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A type that .NET has, by its C# name.
    Builtin(&'static str),
    Enum(Vec<(String, i64)>),
    List(Box<Type>),
    Map(Box<Type>),
    Record(Schema),
}

impl Schema {
    /// `None` if the text is not a JSON object.
    pub fn parse(text: &str) -> Option<Self> {
        let root: Value = serde_json::from_str(text).ok().filter(Value::is_object)?;
        Some(Reader { root: &root, open: vec![&root], nodes: 0 }.record(&root))
    }
}

impl Type {
    /// The C# name, without the mark of nullability.
    pub fn clr(&self) -> String {
        match &self.shape {
            Shape::Builtin(name) => (*name).to_owned(),
            Shape::Enum(_) => self.format.as_deref().and_then(by_format).unwrap_or("int").to_owned(),
            Shape::List(item) => format!("IEnumerable<{}>", item.clr()),
            Shape::Map(value) => format!("IDictionary<string, {}>", value.clr()),
            Shape::Record(schema) => schema.title.clone().unwrap_or_else(|| "object".to_owned()),
        }
    }

    fn unknown() -> Self {
        Self { json: "object".to_owned(), format: None, nullable: false, shape: Shape::Builtin("object") }
    }
}

impl Serialize for Property {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("jsonType", &self.ty.json)?;
        map.serialize_entry("clrType", &self.ty.clr())?;
        if let Some(format) = &self.ty.format {
            map.serialize_entry("format", format)?;
        }
        map.serialize_entry("required", &self.required)?;
        if self.ty.nullable {
            map.serialize_entry("nullable", &true)?;
        }
        if let Shape::Enum(members) = &self.ty.shape {
            let members: Vec<_> = members.iter().map(|(name, value)| format!("{name}={value}")).collect();
            map.serialize_entry("enumMembers", &members)?;
        }
        if let Some(description) = &self.description {
            map.serialize_entry("description", description)?;
        }
        map.end()
    }
}

struct Reader<'a> {
    root: &'a Value,
    /// The nodes being read, outermost first.
    open: Vec<&'a Value>,
    nodes: usize,
}

impl<'a> Reader<'a> {
    fn record(&mut self, node: &'a Value) -> Schema {
        let (mut properties, mut names) = (Vec::new(), HashSet::new());
        for part in self.lineage(node) {
            let required: HashSet<_> = array(part, "required").iter().filter_map(Value::as_str).collect();
            let members = part.get("properties").and_then(Value::as_object).into_iter().flatten();
            for (name, member) in members.filter(|(name, _)| names.insert(*name)) {
                properties.push(Property {
                    name: name.clone(),
                    ty: self.ty(member),
                    required: required.contains(name.as_str()),
                    description: text(member, "description").map(str::to_owned),
                });
            }
        }
        Schema { title: text(node, "title").map(str::to_owned), properties }
    }

    /// A type and all that it includes through `allOf`, each once, bases first.
    fn lineage(&self, node: &'a Value) -> Vec<&'a Value> {
        let (mut parts, mut unread, mut seen) = (Vec::new(), vec![node], HashSet::new());
        while let Some(part) = unread.pop() {
            if seen.insert(std::ptr::from_ref(part)) {
                parts.push(part);
                unread.extend(array(part, "allOf").iter().map(|base| self.target(base).unwrap_or(base)));
            }
        }
        parts.reverse();
        parts
    }

    fn ty(&mut self, node: &'a Value) -> Type {
        self.nodes += 1;
        if self.open.len() > MAX_DEPTH || self.open.iter().any(|open| std::ptr::eq(*open, node)) {
            return Type::unknown();
        }
        self.open.push(node);
        let ty = self.indirect(node).unwrap_or_else(|| self.direct(node));
        self.open.pop();
        ty
    }

    /// The type of a reference or of a union, whose first member other than null counts.
    fn indirect(&mut self, node: &'a Value) -> Option<Type> {
        if let Some(reference) = text(node, "$ref") {
            let mut ty = self.target(node).map_or_else(Type::unknown, |target| self.ty(target));
            if let Shape::Record(schema) = &mut ty.shape {
                schema.title = schema.title.take().or_else(|| reference.rsplit('/').next().map(str::to_owned));
            }
            return Some(ty);
        }
        let members = ["oneOf", "anyOf"].into_iter().map(|key| array(node, key)).find(|members| !members.is_empty())?;
        let is_null = |member: &Value| text(member, "type") == Some("null");
        let mut ty = self.ty(members.iter().find(|member| !is_null(member))?);
        ty.nullable |= members.iter().any(is_null);
        Some(ty)
    }

    fn direct(&mut self, node: &'a Value) -> Type {
        let kinds: Vec<_> = array(node, "type").iter().filter_map(Value::as_str).chain(text(node, "type")).collect();
        let json = kinds.iter().copied().find(|kind| *kind != "null").unwrap_or("object");
        let format = text(node, "format");
        let shape = match (enum_members(node), format.and_then(by_format), json) {
            (Some(members), ..) => Shape::Enum(members),
            // A `byte[]` travels as base64 text.
            (_, Some("byte"), "string") => Shape::Builtin("byte[]"),
            (_, Some(name), _) => Shape::Builtin(name),
            (.., "string") if node.get("contentEncoding").is_some() => Shape::Builtin("byte[]"),
            (.., "string") => Shape::Builtin("string"),
            (.., "integer") => Shape::Builtin("int"),
            (.., "number") => Shape::Builtin("double"),
            (.., "boolean") => Shape::Builtin("bool"),
            (.., "array") => Shape::List(Box::new(node.get("items").map_or_else(Type::unknown, |item| self.ty(item)))),
            _ => self.object(node),
        };
        // Chronicle marks a nullable value type by a question mark after its format.
        let nullable = kinds.contains(&"null") || format.is_some_and(|format| format.ends_with('?'));
        Type { json: json.to_owned(), format: format.map(str::to_owned), nullable, shape }
    }

    fn object(&mut self, node: &'a Value) -> Shape {
        if self.nodes > MAX_NODES {
            return Shape::Builtin("object");
        }
        let record = self.record(node);
        match node.get("additionalProperties").filter(|values| values.is_object()) {
            _ if !record.properties.is_empty() => Shape::Record(record),
            Some(values) => Shape::Map(Box::new(self.ty(values))),
            None => Shape::Builtin("object"),
        }
    }

    fn target(&self, node: &Value) -> Option<&'a Value> {
        self.root.pointer(text(node, "$ref")?.strip_prefix('#')?)
    }
}

fn by_format(format: &str) -> Option<&'static str> {
    Some(match format.trim_end_matches('?') {
        "guid" | "uuid" => "Guid",
        "date-time" => "DateTime",
        "date-time-offset" => "DateTimeOffset",
        "date" => "DateOnly",
        "time" => "TimeOnly",
        "duration" | "time-span" => "TimeSpan",
        "byte" => "byte",
        "byte-array" => "byte[]",
        "int16" => "short",
        "uint16" => "ushort",
        "int32" => "int",
        "uint32" => "uint",
        "int64" => "long",
        "uint64" => "ulong",
        "float" => "float",
        "double" => "double",
        "decimal" => "decimal",
        "uri" => "Uri",
        _ => return None,
    })
}

fn enum_members(node: &Value) -> Option<Vec<(String, i64)>> {
    let names = array(node, "x-enumNames").iter().filter_map(Value::as_str).map(str::to_owned);
    let members: Vec<_> = names.zip(array(node, "enum").iter().filter_map(Value::as_i64)).collect();
    (!members.is_empty()).then_some(members)
}

fn text<'a>(node: &'a Value, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

fn array<'a>(node: &'a Value, key: &str) -> &'a [Value] {
    node.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
