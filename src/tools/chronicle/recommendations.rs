//! Reading Chronicle's recommendations, and performing or ignoring one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::place::is_guid;
use super::{Hinted, Place, TOOLSETS, guid};
use crate::base::page::{Page, Paging};
use crate::base::{Result, Scope};
use crate::chronicle::{Decision, Namespace, Recommendation};
use crate::gate::Permit;
use crate::policy::Claim;
use crate::tools::{Call, Change, Plan, Read, Report, Toolset, observe};

/// Lists what Chronicle recommends, oldest first: usually a replay, after an observer's definition changed. Chronicle
/// does not say which observer a recommendation is about, and writes "Reducer" of reactors too.
#[derive(Deserialize, JsonSchema)]
pub struct ListRecommendations {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    paging: Paging,
}

impl Read for ListRecommendations {
    const NAME: &str = "list_recommendations";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    type Answer = Hinted<Page>;

    fn scope(&self, call: &Call) -> Result<Option<Scope>> {
        self.place.scope(call).map(Some)
    }

    async fn run(self, call: &Call<'_>) -> Result<Self::Answer> {
        let place = self.place.open(call).await?;
        let page =
            Page::of(place.recommendations().await?, |it| (it.occurred, it.id), |it| it, &self.paging, call.bound())?;
        Ok(self.place.hinted(&place, page.total_count == Some(0), page))
    }
}

/// Carries out a recommendation, which usually replays an observer. This is destructive: a read model empties until it
/// is rebuilt, and a reactor repeats its side effects. Chronicle does not say which observer it will be; to choose
/// one, call rebuild_projection instead.
#[derive(Deserialize, JsonSchema)]
pub struct PerformRecommendation {
    #[serde(flatten)]
    recommendation: RecommendationRef,
}

/// Dismisses a recommendation without carrying it out.
#[derive(Deserialize, JsonSchema)]
pub struct IgnoreRecommendation {
    #[serde(flatten)]
    recommendation: RecommendationRef,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RecommendationRef {
    /// A GUID from list_recommendations.
    recommendation_id: String,
    #[serde(flatten)]
    place: Place,
}

impl Change for PerformRecommendation {
    const NAME: &str = "perform_recommendation";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = true;
    const CAN_TARGET: fn(&str) -> bool = is_guid;
    type State = Uuid;

    fn claim(&self, call: &Call) -> Result<Claim> {
        self.recommendation.claim(call)
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Uuid>> {
        let open = self.recommendation.require(call).await?;
        Ok(Plan::new(format!("Carries out the recommendation {}.", open.id), &open, open.id).warning([
            "This can replay an observer that Chronicle does not name: a read model empties, and a reactor repeats its \
             side effects. list_jobs then shows which.",
        ]))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, id: Uuid) -> Result<Report> {
        apply(Decision::Perform, call, permit, id).await
    }
}

impl Change for IgnoreRecommendation {
    const NAME: &str = "ignore_recommendation";
    const TOOLSETS: &[Toolset] = TOOLSETS;
    const DESTRUCTIVE: bool = false;
    const CAN_TARGET: fn(&str) -> bool = is_guid;
    type State = Uuid;

    fn claim(&self, call: &Call) -> Result<Claim> {
        self.recommendation.claim(call)
    }

    async fn plan(&self, call: &Call<'_>, _: &Claim) -> Result<Plan<Uuid>> {
        let open = self.recommendation.require(call).await?;
        Ok(Plan::new(format!("Dismisses the recommendation {}.", open.id), &open, open.id))
    }

    async fn apply(&self, call: &Call<'_>, permit: Permit, id: Uuid) -> Result<Report> {
        apply(Decision::Ignore, call, permit, id).await
    }
}

impl RecommendationRef {
    fn id(&self) -> Result<Uuid> {
        guid("recommendationId", &self.recommendation_id)
    }

    fn claim(&self, call: &Call) -> Result<Claim> {
        self.id()?;
        self.place.claim(call, &self.recommendation_id)
    }

    async fn require(&self, call: &Call<'_>) -> Result<Recommendation> {
        let place = self.place.open(call).await?;
        let unknown = || self.place.lacks(&place, "recommendation", "list_recommendations shows those that are open.");
        find(&place, self.id()?).await?.ok_or_else(unknown)
    }
}

async fn apply(decision: Decision, call: &Call<'_>, permit: Permit, id: Uuid) -> Result<Report> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct After {
        is_open: bool,
    }
    let chronicle = call.chronicle()?;
    let place = chronicle.open(permit.scope()).await?;
    chronicle.decide_recommendation(permit.target()?, decision).await?;
    let seen = observe(|| find(&place, id), Option::is_none).await;
    Ok(match seen.map(|recommendation| After { is_open: recommendation.is_some() }) {
        Some(after @ After { is_open: false }) => Report::changed(&after),
        after => Report::accepted("Chronicle took the command. list_recommendations shows when it is gone.", &after),
    })
}

async fn find(place: &Namespace<'_>, id: Uuid) -> Result<Option<Recommendation>> {
    Ok(place.recommendations().await?.into_iter().find(|recommendation| recommendation.id == id))
}
