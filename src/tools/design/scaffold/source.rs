//! The C# source of a read model that projects from some event types.

use std::collections::HashMap;

use serde::Serialize;

use super::csharp::{Scope, string_literal};
use crate::tools::design::lifecycle::{self, Stage, capitalized};
use crate::tools::design::schema::{Property, Schema, Shape, Type};

const USINGS: &str = "System System.Collections.Generic System.Text.Json.Serialization \
    Cratis.Arc.Queries.ModelBound Cratis.Chronicle.Projections.ModelBound MongoDB.Driver";
/// Types that the source names, which ours must not hide.
const USED_TYPES: &str = "Guid DateTime DateTimeOffset DateOnly TimeOnly TimeSpan Uri IEnumerable IDictionary \
    IMongoCollection ReadModel ReadModelAttribute FromEvent FromEventAttribute JsonPropertyName \
    JsonPropertyNameAttribute System";
/// Members that every record has, or may not have. No member can be named as its record is.
const RECORD_MEMBERS: &str = "Clone Deconstruct EqualityContract Equals Finalize GetHashCode GetType MemberwiseClone PrintMembers ReferenceEquals ToString";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub clr_type: String,
    pub source_event_type: String,
}

pub struct Source {
    pub name: String,
    pub namespace: String,
    pub code: String,
    pub fields: Vec<Field>,
    pub notes: Vec<String>,
}

pub fn read_model(name: &str, namespace: &str, events: &[(&str, &Schema)]) -> Source {
    let mut notes = Vec::new();
    let mut types = Scope::reserving(USED_TYPES.split(' ').chain(RECORD_MEMBERS.split(' ')).chain(["Id"]));
    let mut attributes = String::from("[ReadModel]\n");
    for (id, schema) in events {
        // An id may be a GUID, while the schema's title is the name of the class.
        let class = types.claim(schema.title.as_deref().unwrap_or(id));
        if class != *id {
            notes.push(format!("The event type {id} is written as the class {class}. Check that name."));
        }
        attributes += &format!("[FromEvent<{class}>]\n");
    }
    let segments: Vec<_> = namespace.split('.').take(8).map(|segment| types.clone().claim(segment)).collect();
    let (model, space) = (types.claim(name), segments.join("."));
    for (asked, given) in [(name, &model), (namespace, &space)].into_iter().filter(|(asked, given)| asked != given) {
        notes.push(format!("{asked} is written as {given}, to be a free and conventional C# name."));
    }

    let mut writer = Writer { model: &model, types, declared: Vec::new() };
    let mut members = members_of(&model);
    let (key, query) = (members.claim("Id"), members.claim("All"));
    let (mut parameters, mut fields) = (vec![format!("Guid {key}")], Vec::new());
    for (source, property) in merge(events, &mut notes) {
        let (name, clr_type) = (members.claim(&property.name), writer.type_of(&property));
        if name != capitalized(&property.name) {
            notes.push(format!("{source}.{} is written as {name}. Check that it is mapped.", property.name));
        }
        parameters.push(parameter(&property, &clr_type, &name));
        fields.push(Field { name, clr_type, source_event_type: source.to_owned() });
    }
    notes.push(format!("{key} is the event source id. Make it a string if those ids are not GUIDs."));
    notes.push("Add a using directive for the namespace of the event classes.".to_owned());

    let usings: String = USINGS.split(' ').map(|name| format!("using {name};\n")).collect();
    let declared: String = writer.declared.iter().map(|declared| format!("\n{}\n", declared.code)).collect();
    let code = format!(
        "{usings}\nnamespace {space};\n\n{attributes}public record {model}(\n    {})\n{{\n    \
         public static IEnumerable<{model}> {query}(IMongoCollection<{model}> collection) =>\n        \
         collection.Find(_ => true).ToList();\n}}\n{declared}",
        parameters.join(",\n    ")
    );
    Source { name: model, namespace: space, code, fields, notes }
}

/// Each property once, with the first event type that carries it. One that may not have arrived yet is optional.
fn merge<'a>(events: &[(&'a str, &Schema)], notes: &mut Vec<String>) -> Vec<(&'a str, Property)> {
    let mut merged: Vec<(Vec<&str>, Property)> = Vec::new();
    let mut positions = HashMap::new();
    for (id, property) in events.iter().flat_map(|(id, schema)| schema.properties.iter().map(move |each| (*id, each))) {
        if property.name.eq_ignore_ascii_case("id") {
            notes.push(format!("{id}.{} is left out: the read model's key has that name.", property.name));
            continue;
        }
        let position = *positions.entry(capitalized(&property.name)).or_insert(merged.len());
        let Some((carriers, first)) = merged.get_mut(position) else {
            merged.push((vec![id], property.clone()));
            continue;
        };
        if first.ty.shape != property.ty.shape {
            let (kept, other) = (first.ty.clr(), property.ty.clr());
            notes.push(format!("{} has two types: {kept} is used, while {id} has {other}.", property.name));
        }
        first.ty.nullable |= property.ty.nullable;
        carriers.push(id);
    }
    let fields = merged.into_iter().filter_map(|(carriers, mut property)| {
        property.required &=
            carriers.len() == events.len() || carriers.iter().any(|id| lifecycle::stage(id) == Stage::Creation);
        Some((*carriers.first()?, property))
    });
    fields.collect()
}

fn members_of(record: &str) -> Scope {
    Scope::reserving(RECORD_MEMBERS.split(' ').chain([record]))
}

fn parameter(property: &Property, clr_type: &str, name: &str) -> String {
    if name == capitalized(&property.name) {
        return format!("{clr_type} {name}");
    }
    format!("[property: JsonPropertyName({})] {clr_type} {name}", string_literal(&property.name))
}

struct Declared {
    shape: Shape,
    name: String,
    code: String,
}

/// Declares the records and enums that properties need, named after the read model so that two scaffolds can share a namespace.
struct Writer<'a> {
    model: &'a str,
    types: Scope,
    declared: Vec<Declared>,
}

impl Writer<'_> {
    fn type_of(&mut self, property: &Property) -> String {
        let name = self.name_of(&property.ty, &property.name);
        if property.required || property.ty.nullable { name } else { name + "?" }
    }

    fn name_of(&mut self, ty: &Type, hint: &str) -> String {
        let name = match &ty.shape {
            Shape::Builtin(name) => (*name).to_owned(),
            Shape::List(item) => format!("IEnumerable<{}>", self.name_of(item, hint)),
            Shape::Map(value) => format!("IDictionary<string, {}>", self.name_of(value, hint)),
            Shape::Enum(members) => self.declare(&ty.shape, hint, |_, name| enumeration(name, members)),
            Shape::Record(schema) => {
                self.declare(&ty.shape, schema.title.as_deref().unwrap_or(hint), |writer, name| {
                    writer.record(name, schema)
                })
            }
        };
        if ty.nullable { name + "?" } else { name }
    }

    fn declare(&mut self, shape: &Shape, hint: &str, write: impl FnOnce(&mut Self, &str) -> String) -> String {
        if let Some(declared) = self.declared.iter().find(|declared| declared.shape == *shape) {
            return declared.name.clone();
        }
        let name = self.types.claim(&format!("{} {hint}", self.model));
        let code = write(self, &name);
        self.declared.push(Declared { shape: shape.clone(), name: name.clone(), code });
        name
    }

    fn record(&mut self, name: &str, schema: &Schema) -> String {
        let mut members = members_of(name);
        let parameters =
            schema.properties.iter().map(|each| parameter(each, &self.type_of(each), &members.claim(&each.name)));
        format!("public record {name}({});", parameters.collect::<Vec<_>>().join(", "))
    }
}

fn enumeration(name: &str, members: &[(String, i64)]) -> String {
    let mut names = Scope::reserving([]);
    let base = if members.iter().all(|(_, value)| i32::try_from(*value).is_ok()) { "" } else { " : long" };
    let members: Vec<_> = members.iter().map(|(member, value)| format!("{} = {value}", names.claim(member))).collect();
    format!("public enum {name}{base} {{ {} }}", members.join(", "))
}
