//! What `--serve` plays after the story, in real time, so that the page and the metrics have something to show.

use std::net::SocketAddr;
use std::time::Duration;

use driftless_core::report::Problem;
use driftless_engine::Order;
use serde_json::json;

use super::shop;
use super::stage::Stage;
use crate::Result;
use crate::ui::Line;

const BEAT: Duration = Duration::from_secs(30);
/// Longer than prod's canary.
const BEATS_TO_A_COMMIT: usize = 24;

pub async fn play(stage: &mut Stage, address: SocketAddr) -> Result<()> {
    stage.keep_time(Duration::ZERO).await?;
    stage.scene(&format!("The shop stays open at http://{address}, until Ctrl-C"))?;
    stage.aws.create_queue(shop::EVENTS);
    stage.git.write("driftless.yaml", shop::project(&format!("    events: {}\n{}", shop::EVENTS, shop::PROD)))?;
    stage.order("driftless unpin prod", Order::Unpin { only: Vec::new() }).await?;
    for greeting in ["Hello there", "Good morning", "Nice to see you"].into_iter().cycle() {
        let commit = stage.commit_greeting(greeting, &format!("Say \"{greeting}\""))?;
        stage.keep_time(BEAT).await?;
        let approval = Order::Approve { revision: commit.to_string(), destructive: false };
        stage.order(format!("driftless approve prod {}", commit.short()), approval).await?;
        for beat in 0..BEATS_TO_A_COMMIT {
            if beat % 6 == 1 {
                edit_in_the_console(stage)?;
            }
            stage.keep_time(BEAT).await?;
        }
    }
    Ok(())
}

fn edit_in_the_console(stage: &Stage) -> Result<()> {
    const FUNCTION: &str = "shop-test-worker";
    stage.aws.edit_settings(FUNCTION, |settings| settings.timeout = 900).map_err(Problem::from)?;
    let detail = json!({
        "eventSource": "lambda.amazonaws.com",
        "eventName": "UpdateFunctionConfiguration20150331v2",
        "eventTime": jiff::Timestamp::now(),
        "awsRegion": shop::REGION,
        "userIdentity": { "arn": "arn:aws:sts::000000000000:assumed-role/admin/console" },
        "requestParameters": { "functionName": FUNCTION },
    });
    stage.aws.enqueue(shop::EVENTS, &json!({ "detail": detail }).to_string());
    stage.act("AWS", Line::new().plain("someone sets the timeout of worker to 900 s"))
}
