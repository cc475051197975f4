use std::sync::OnceLock;

use aws_config::SdkConfig;
use driftless_core::Region;

pub(crate) fn sdk_region(region: &Region) -> aws_config::Region {
    aws_config::Region::new(region.to_string())
}

macro_rules! clients {
    ($($service:ident: $sdk:ident,)*) => {
        /// One session's clients for one region, each built when it is first used.
        pub(crate) struct Clients {
            config: SdkConfig,
            s3: OnceLock<aws_sdk_s3::Client>,
            $($service: OnceLock<$sdk::Client>,)*
        }

        impl Clients {
            pub fn new(config: &SdkConfig, region: &Region) -> Self {
                let config = config.to_builder().region(sdk_region(region)).build();
                Self { config, s3: OnceLock::new(), $($service: OnceLock::new(),)* }
            }

            $(pub fn $service(&self) -> &$sdk::Client {
                self.$service.get_or_init(|| $sdk::Client::new(&self.config))
            })*
        }
    };
}

clients! {
    cloudformation: aws_sdk_cloudformation,
    cloudwatch: aws_sdk_cloudwatch,
    ecr: aws_sdk_ecr,
    lambda: aws_sdk_lambda,
    logs: aws_sdk_cloudwatchlogs,
    secrets: aws_sdk_secretsmanager,
    sqs: aws_sdk_sqs,
    ssm: aws_sdk_ssm,
    sts: aws_sdk_sts,
}

impl Clients {
    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.s3.get_or_init(|| {
            // An endpoint of one's own has no host name for each bucket.
            let is_custom = self.config.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
            let config = aws_sdk_s3::config::Builder::from(&self.config).force_path_style(is_custom);
            aws_sdk_s3::Client::from_conf(config.build())
        })
    }
}
