//! Marten's documents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::address::Address;
use crate::base::page::Paging;
use crate::base::{Failure, Json, Result, Scope};
use crate::critter::Listing;
use crate::critter::marten::documents::{Document, DocumentFilter};
use crate::health::Coverage;
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

/// Lists a Marten service's document types, projected ones included, with their tables and rough counts.
#[derive(Deserialize, JsonSchema)]
pub struct ListDocumentTypes {
    #[serde(flatten)]
    address: Address,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListDocumentTypes {
    const NAME: &str = "list_document_types";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const QUOTES_STORED_TEXT: bool = false;
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.address.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let types = self.address.service.find(call).await?.document_types(&self.address.place()).await?;
        Listing::whole(types, |kind| kind.table.clone(), &self.paging, call.bound())
    }
}

/// Lists the documents of one Marten type as they are stored, with totalCount. Soft-deleted ones are left out.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueryDocuments {
    #[serde(flatten)]
    address: Address,
    /// From list_document_types. A class name will do.
    document_type: String,
    /// JSON that a document must contain, in the stored casing, such as {"Status":"open"}.
    containing: Option<Map<String, Value>>,
    /// Only documents whose subclass field has this value.
    subclass: Option<String>,
    /// Also soft-deleted documents.
    #[serde(default)]
    include_deleted: bool,
    /// Count every match, which may be slow.
    #[serde(default)]
    exact_count: bool,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for QueryDocuments {
    const NAME: &str = "query_documents";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Documents];
    type Answer = Listing;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.address.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Listing> {
        let Self { address, document_type, containing, subclass, include_deleted, exact_count, paging } = self;
        let containing = containing.as_ref().map(Json::of);
        // Which documents match would tell what the masked value is.
        if containing.as_ref().is_some_and(|json| call.bound().redaction().apply(json.clone()) != *json) {
            return Err(Failure::refused("containing names a property that the operator has redacted."));
        }
        let wanted = DocumentFilter { document_type, id: None, subclass, containing, include_deleted, exact_count };
        address.service.find(call).await?.query_documents(&address.place(), &wanted, &paging, call.bound()).await
    }
}

/// Gets one Marten document by its id. A soft-deleted one has deleted: true.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetDocument {
    #[serde(flatten)]
    address: Address,
    /// From list_document_types. A class name will do.
    document_type: String,
    /// As text, even if it is a number.
    id: String,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    document: Document,
    #[serde(flatten)]
    coverage: Coverage,
}

impl Read for GetDocument {
    const NAME: &str = "get_document";
    const TOOLSETS: &[Toolset] = super::TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Documents];
    type Answer = Found;

    fn scope(&self, _: &Call) -> Result<Option<Scope>> {
        Ok(Some(self.address.scope()))
    }

    async fn run(self, call: &Call<'_>) -> Result<Found> {
        let Self { address, document_type, id } = self;
        let wanted = DocumentFilter { document_type, id: Some(id), include_deleted: true, ..DocumentFilter::default() };
        let (document, coverage) = address.service.find(call).await?.get_document(&address.place(), &wanted).await?;
        Ok(Found { document, coverage })
    }
}
