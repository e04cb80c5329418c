AWSTemplateFormatVersion: "2010-09-09"
Description: Tieout on Fargate. One standing task is `tieout up`, and starts a task for each run. Needs storage.yaml.

Parameters:
  Name:
    Type: String
    Default: tieout
    Description: As in storage.yaml. It also names the cluster and the task definition.
  Environment:
    Type: String
    Default: production
    Description: The value of the `environment` tag.
  Image:
    Type: String
    Description: The image built from deploy/Dockerfile.
  RepositoryArn:
    Type: String
    Description: The ECR repository that holds it.
  SettingsArn:
    Type: String
    Description: The Secrets Manager entry, a JSON object with database_url, card_key and webhook_key.
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
  SecurityGroups:
    Type: List<AWS::EC2::SecurityGroup::Id>
    Description: The UI has no login, so admit port 3000 only from a proxy that has one.

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref Name
      Tags:
        - {Key: application, Value: tieout}
        - {Key: environment, Value: !Ref Environment}

  StartRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref "AWS::AccountId"}}
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: [ecr:GetAuthorizationToken], Resource: "*"}
              - {Effect: Allow, Action: [ecr:BatchGetImage, ecr:GetDownloadUrlForLayer], Resource: !Ref RepositoryArn}
              - {Effect: Allow, Action: [secretsmanager:GetSecretValue], Resource: !Ref SettingsArn}
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/${Name}:*"
      Tags:
        - {Key: application, Value: tieout}
        - {Key: environment, Value: !Ref Environment}

  LaunchPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: launch-runs
      Roles: [!Sub "${Name}-${AWS::Region}"]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ecs:RunTask]
            Resource: !Sub "arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task-definition/${Name}:*"
            Condition: {ArnEquals: {ecs:cluster: !GetAtt Cluster.Arn}}
          - Effect: Allow
            Action: [ecs:DescribeTasks, ecs:StopTask, ecs:TagResource]
            Resource: !Sub "arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/${Name}/*"
          # AWS cannot limit these two to a resource.
          - {Effect: Allow, Action: [ecs:DescribeTaskDefinition, ecs:ListAccountSettings], Resource: "*"}
          - Effect: Allow
            Action: [logs:GetLogEvents]
            Resource: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/${Name}:*"
          - Effect: Allow
            Action: [iam:PassRole]
            Resource:
              - !GetAtt StartRole.Arn
              - !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Name}-${AWS::Region}"
            Condition: {StringEquals: {iam:PassedToService: ecs-tasks.amazonaws.com}}

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Ref Name
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "2048"
      Memory: "4096"
      EphemeralStorage: {SizeInGiB: 100}
      ExecutionRoleArn: !GetAtt StartRole.Arn
      TaskRoleArn: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${Name}-${AWS::Region}"
      ContainerDefinitions:
        - Name: tieout
          Image: !Ref Image
          Command: [tieout, up, --host, 0.0.0.0]
          PortMappings: [{ContainerPort: 3000}]
          LinuxParameters: {InitProcessEnabled: true}
          Environment: [{Name: AWS_DEFAULT_REGION, Value: !Ref "AWS::Region"}]
          Secrets:
            - {Name: TIEOUT_DATABASE_URL, ValueFrom: !Sub "${SettingsArn}:database_url::"}
            - {Name: TIEOUT_CARD_KEY, ValueFrom: !Sub "${SettingsArn}:card_key::"}
            - {Name: TIEOUT_WEBHOOK_KEY, ValueFrom: !Sub "${SettingsArn}:webhook_key::"}
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Sub "/${Name}", awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: tieout}
      Tags:
        - {Key: application, Value: tieout}
        - {Key: environment, Value: !Ref Environment}

  Service:
    Type: AWS::ECS::Service
    DependsOn: LaunchPolicy
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      DesiredCount: 1
      # Dagster allows one daemon, so the old task stops before the new one starts.
      DeploymentConfiguration: {MinimumHealthyPercent: 0, MaximumPercent: 100}
      AvailabilityZoneRebalancing: DISABLED
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: !Ref Subnets, SecurityGroups: !Ref SecurityGroups, AssignPublicIp: DISABLED}
      PropagateTags: SERVICE
      Tags:
        - {Key: application, Value: tieout}
        - {Key: environment, Value: !Ref Environment}
