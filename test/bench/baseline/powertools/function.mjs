// A Node function that is idempotent by Powertools for AWS Lambda. Cold starts are measured against it.
// It answers with the text that first came with the event's key.
import { request } from 'node:http';
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';

const handler = makeIdempotent(async (event) => event.Text, {
  persistenceStore: new DynamoDBPersistenceLayer({ tableName: process.env.ONCEWARD_TABLE, keyAttr: 'pk', sortKeyAttr: 'sk' }),
  config: new IdempotencyConfig({ eventKeyJmesPath: 'Key' }),
});

// The rest stands in for AWS's runtime client, whose package has to compile curl and a C++ addon. It does less
// than that client, and uses node:http, which the SDK loads anyway.
const runtime = (method, path, body) =>
  new Promise((resolve, reject) => {
    const url = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation/${path}`;
    request(url, { method }, (reply) => {
      let text = '';
      reply.setEncoding('utf8').on('data', (chunk) => (text += chunk));
      reply.on('end', () => resolve({ headers: reply.headers, text }));
    })
      .on('error', reject)
      .end(body);
  });

for (;;) {
  const { headers, text } = await runtime('GET', 'next');
  const id = headers['lambda-runtime-aws-request-id'];
  const context = { awsRequestId: id, getRemainingTimeInMillis: () => headers['lambda-runtime-deadline-ms'] - Date.now() };
  await runtime('POST', `${id}/response`, JSON.stringify(await handler(JSON.parse(text), context)));
}
