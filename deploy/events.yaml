AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Sends CloudTrail's events about functions, layers, stacks and parameters to a queue, for the `events` field of
  driftless. Deploy it once in each account and region. A trail must be logging management events.

Parameters:
  QueueName:
    Type: String
    Default: driftless-events

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Ref QueueName
      SqsManagedSseEnabled: true
      # By then the periodic checks have found what an event would have told.
      MessageRetentionPeriod: 3600

  Rule:
    Type: AWS::Events::Rule
    Properties:
      Description: Writes to what driftless may own
      EventPattern:
        source: [aws.lambda, aws.cloudformation, aws.ssm]
        detail-type: [AWS API Call via CloudTrail]
        detail:
          errorCode: [{ exists: false }]
          eventName:
            - prefix: Add
            - prefix: Create
            - prefix: Delete
            - prefix: Execute
            - prefix: Publish
            - prefix: Put
            - prefix: Remove
            - prefix: Tag
            - prefix: Untag
            - prefix: UpdateAlias
            - prefix: UpdateEventSourceMapping
            - prefix: UpdateFunction
            - prefix: UpdateStack
            - prefix: UpdateTerminationProtection
      Targets:
        - Id: queue
          Arn: !GetAtt Queue.Arn

  # Whoever can send to the queue can put a name to a change, so this admits no other rule.
  Policy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnEquals: { "aws:SourceArn": !GetAtt Rule.Arn }

Outputs:
  QueueArn:
    Description: The value for `events`
    Value: !GetAtt Queue.Arn
