//! Reading the stored instances of a read model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Hinted, Place, TOOLSETS};
use crate::base::page::{MAX_LIMIT, Page};
use crate::base::{Json, Result, Scope};
use crate::chronicle::Stored;
use crate::settings::Capability;
use crate::tools::{Call, Read, Toolset};

const DEFAULT_PAGE_SIZE: u32 = 20;

/// Reads a page of a read model's stored instances, in the order of Chronicle's storage. Properties that start with __
/// are Chronicle's bookkeeping. A read model is empty or partial while its observer replays. step_projection shows how
/// one instance came to be.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetReadModelInstances {
    /// An identifier or a container name from list_read_models.
    read_model: String,
    #[serde(flatten)]
    place: Place,
    /// Counted from 0.
    page: Option<u32>,
    /// Default: 20.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    page_size: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Instances {
    total_count: u64,
    page: u32,
    page_size: u32,
    instances: Vec<Json>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Next>,
}

/// The arguments that give the instances after these.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Next {
    page: u64,
    page_size: u64,
}

impl Read for GetReadModelInstances {
    const NAME: &str = "get_read_model_instances";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const NEEDS: &[Capability] = &[Capability::Documents];
    type Answer = Hinted<Instances>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let (page, page_size) = (self.page.unwrap_or(0), self.page_size.unwrap_or(DEFAULT_PAGE_SIZE));
        let place = self.place.open(call).await?;
        let stored = place.instances(&self.read_model, page, page_size).await?;
        let fitting =
            Page::fill(stored.items.iter().map(|instance| ((), Stored::new(instance))), MAX_LIMIT, call.bound());
        let mut instances = fitting.items;
        let start = u64::from(page) * u64::from(page_size);
        // Chronicle pages by number, so a page that was cut has to end where a smaller page would.
        let mut size = u64::from(page_size);
        if fitting.truncated {
            size = (1..=instances.len() as u64).rev().find(|size| start.is_multiple_of(*size)).unwrap_or(1);
            instances.truncate(size as usize);
        }
        let next = (start + size < stored.total_count).then(|| Next { page: start / size + 1, page_size: size });
        let total_count = stored.total_count;
        let answer = Instances { total_count, page, page_size, instances, truncated: next.is_some(), next };
        Ok(self.place.hinted(&place, total_count == 0, answer))
    }
}
