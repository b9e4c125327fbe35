# The table as release 334ba21 deployed it. Never change this file.
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: true
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: dp, AttributeType: N}
        - {AttributeName: da, AttributeType: N}
        - {AttributeName: lp, AttributeType: N}
        - {AttributeName: lo, AttributeType: S}
        - {AttributeName: pp, AttributeType: N}
        - {AttributeName: pa, AttributeType: N}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - {AttributeName: dp, KeyType: HASH}
            - {AttributeName: da, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: list
          KeySchema:
            - {AttributeName: lp, KeyType: HASH}
            - {AttributeName: lo, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [format, ls, lc, le]}
        - IndexName: parked
          KeySchema:
            - {AttributeName: pp, KeyType: HASH}
            - {AttributeName: pa, KeyType: RANGE}
          Projection: {ProjectionType: KEYS_ONLY}
      StreamSpecification:
        StreamViewType: NEW_IMAGE
      TimeToLiveSpecification:
        AttributeName: ttl
        Enabled: true
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
