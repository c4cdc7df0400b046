//! The incident, scene by scene. All that Sluice says here is read from its answers, and a wrong one ends the demo.

use std::time::Duration;

use anstyle::Style;
use serde_json::{Value, json};

use super::stage::{AGENT, Stage};
use super::transcript::Transcript;
use crate::base::clock::{Timestamp, describe_span};
use crate::base::json::text_at;
use crate::cli::Error;
use crate::cli::output::{BAD, CAUTION, FAINT, GOOD, STRONG};
use crate::demo::chronicle::Release;
use crate::demo::chronicle::shop::{NAMESPACE, STORE};

type Told<T = ()> = Result<T, Error>;

const HEALTH: &str = "summarize_cluster_health";
const POLL: Duration = Duration::from_millis(100);
const MAX_POLLS: usize = 100;

struct Story {
    stage: Stage,
    out: Transcript,
}

pub async fn tell(release: Release, out: Transcript) -> Told {
    out.paragraph(STRONG, "An agent is on call for a bookshop, and the bookshop is in trouble.")?;
    let setting = "Chronicle is simulated; the Sluice server and its policy file are real. \
        The policy lets the agent retry failed events, and change nothing else.";
    out.paragraph(FAINT, setting)?;
    let mut story = Story { stage: Stage::set(release).await?, out };

    let repair = story.find_the_faults().await?;
    story.heal_the_observer(&repair).await?;
    let job = story.find_the_stuck_job().await?;
    story.restart_it_once_granted(&job).await?;
    story.see_it_healthy().await?;
    story.revoke(&job).await?;

    let Story { stage, out } = story;
    stage.strike().await?;
    out.gap()?;
    out.paragraph(Style::new(), "The server was never restarted, and nothing is left on this machine.")?;
    out.paragraph(Style::new(), "To give your own agent this bookshop, add `sluice --demo` as its MCP server.")?;
    Ok(())
}

impl Story {
    /// Gives the repair that the verdict names for the failing observer.
    async fn find_the_faults(&mut self) -> Told<Value> {
        self.out.scene("What is wrong? One call tells.").await?;
        let health = self.ask(HEALTH, json!({}), "unhealthy").await?;
        self.out.answer((BAD, "unhealthy:"), &format!("{} findings", text_at(&health, "/findingCount")))?;
        let findings = health.get("findings").and_then(Value::as_array).cloned().unwrap_or_default();
        for finding in &findings {
            self.out.heading(&text_at(finding, "/subject"))?;
            for (label, said) in [
                ("", text_at(finding, "/evidence")),
                ("cause:", text_at(finding, "/cause")),
                ("repair:", text_at(finding, "/repair/tool")),
            ] {
                if !said.is_empty() {
                    self.out.detail((FAINT, label), &said)?;
                }
            }
        }
        let failing = findings.iter().find(|finding| finding.get("cause").is_some());
        failing.and_then(|finding| finding.get("repair")).cloned().ok_or_else(|| surprise(HEALTH, &health))
    }

    async fn heal_the_observer(&mut self, repair: &Value) -> Told {
        self.out.scene("The policy grants that repair, and it heals the observer.").await?;
        let retried = self
            .ask(&text_at(repair, "/tool"), repair.get("arguments").cloned().unwrap_or_default(), "changed")
            .await?;
        let result = format!(
            "partition {} has {}",
            text_at(&retried, "/before/0/partition"),
            text_at(&retried, "/after/0/result")
        );
        Ok(self.out.answer((GOOD, "changed:"), &result)?)
    }

    /// Gives the arguments that name it.
    async fn find_the_stuck_job(&mut self) -> Told<Value> {
        self.out.scene("The other fault is a stuck job. Stopping it is not granted.").await?;
        let jobs = self.ask("list_jobs", json!({ "status": "Running" }), "").await?;
        let [id, observer, created, done, steps] =
            ["id", "details", "created", "progress/successfulSteps", "progress/totalSteps"]
                .map(|field| text_at(&jobs, &format!("/items/0/{field}")));
        let age = Timestamp::now().since(created.parse().map_err(|_| surprise("list_jobs", &jobs))?);
        self.out.answer(
            (STRONG, &format!("job {id}")),
            &format!("replays {observer}: {done} of {steps} steps in {}", describe_span(age)),
        )?;
        let job = json!({ "jobId": id });
        self.be_denied("stop_job", &job, "not_authorized").await?;
        Ok(job)
    }

    async fn restart_it_once_granted(&mut self, job: &Value) -> Told {
        self.out.scene("The operator adds a grant to the file: this one job, for 30 minutes.").await?;
        let target = text_at(job, "/jobId");
        self.operate(&format!(
            "policy grant stop_job resume_job --store {STORE} --namespace {NAMESPACE} --target {target} --for 30m"
        ))
        .await?;
        for tool in ["stop_job", "resume_job"] {
            let answer = self.ask(tool, job.clone(), "changed").await?;
            let after = Some(text_at(&answer, "/after/status")).filter(|status| !status.is_empty());
            self.out.answer(
                (GOOD, "changed:"),
                &format!(
                    "the job was {}, and is now {}",
                    text_at(&answer, "/before/status"),
                    after.as_deref().unwrap_or("done")
                ),
            )?;
            if let Some(warning) = answer.pointer("/warnings/0").and_then(Value::as_str) {
                self.out.detail((CAUTION, "warning:"), warning)?;
            }
        }
        Ok(())
    }

    async fn see_it_healthy(&mut self) -> Told {
        self.out.scene("This time the replay finishes.").await?;
        for _ in 0..MAX_POLLS {
            if ending(&self.stage.call(HEALTH, &json!({})).await?) == "healthy" {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        let health = self.ask(HEALTH, json!({}), "healthy").await?;
        Ok(self.out.answer((GOOD, "healthy:"), &format!("{} findings", text_at(&health, "/findingCount")))?)
    }

    async fn revoke(&mut self, job: &Value) -> Told {
        self.out.scene("The operator revokes the agent, and its very next call is denied.").await?;
        self.operate(&format!("policy revoke {AGENT}")).await?;
        self.be_denied("stop_job", job, "principal_revoked").await
    }

    async fn be_denied(&mut self, tool: &str, arguments: &Value, code: &str) -> Told {
        let denial = self.ask(tool, arguments.clone(), code).await?;
        Ok(self.out.answer((BAD, "denied:"), &ending(&denial))?)
    }

    async fn ask(&mut self, tool: &str, arguments: Value, expected: &str) -> Told<Value> {
        let answer = self.stage.call(tool, &arguments).await?;
        self.out.call(tool, &arguments, &answer)?;
        if ending(&answer) == expected { Ok(answer) } else { Err(surprise(tool, &answer)) }
    }

    async fn operate(&self, arguments: &str) -> Told {
        self.out.command(arguments)?;
        self.stage.run(arguments).await
    }
}

/// An error's code, a change's outcome or a verdict. A plain read has none.
fn ending(answer: &Value) -> String {
    ["/error/code", "/outcome", "/status"].map(|pointer| text_at(answer, pointer)).concat()
}

fn surprise(tool: &str, answer: &Value) -> Error {
    Error::message(format!("the demo did not expect this from {tool}: {answer}"))
}
