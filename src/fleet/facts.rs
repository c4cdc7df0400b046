//! The fleet's part in the health of the whole cluster.

use super::{Fleet, Trouble, api};
use crate::base::{Failure, Result};
use crate::health::{CollectorTrouble, Condition, Coverage, Facts, Finding, Place, Status, TroubledCollectors};

impl Fleet {
    /// One call to the hub.
    pub async fn facts(&self, environment: Option<&str>) -> Result<Facts> {
        let request = api::SummaryRequest { environment: environment.map(Into::into), merge_errors: true };
        let api::Summary { problems, environments, .. } = self.summarize(request).await?;
        let is_blind = problems.is_empty() && environments.iter().all(|environment| environment.healthy == 0);
        let incidents = is_blind.then(|| {
            let evidence = "The hub answers, but no collector is connected to it and reports its health.".to_owned();
            Finding::new(Status::Unknown, Condition::NoAnswer, &Place::default(), "collectors", evidence)
        });
        let collectors = problems.into_iter().map(troubled).collect::<Result<_>>()?;
        Ok(Facts {
            coverage: Coverage::one(),
            collectors,
            incidents: incidents.into_iter().collect(),
            ..Default::default()
        })
    }
}

fn troubled(problem: api::Problem) -> Result<TroubledCollectors> {
    let trouble = match problem.status.parse() {
        Ok(Trouble::Unhealthy) => CollectorTrouble::Unhealthy,
        Ok(Trouble::ConfigurationFailed) => CollectorTrouble::ConfigurationFailed,
        Ok(Trouble::Degraded) => CollectorTrouble::Degraded,
        Ok(Trouble::Disconnected) => CollectorTrouble::Disconnected,
        Err(_) => return Err(Failure::unsupported("The hub reports a problem of an unknown kind. Upgrade Sluice.")),
    };
    Ok(TroubledCollectors {
        environment: problem.environment,
        trouble,
        count: problem.count.into(),
        instance_ids: problem.examples.into_iter().map(|member| member.id).collect(),
        reported: problem.error,
    })
}
