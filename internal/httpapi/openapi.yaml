openapi: "3.0.3"
info:
  title: foldgraph
  version: "1"
  description: "LangGraph's HTTP API, and routes for the log. An option that is not listed gets a 422 that names it."
security: [{apiKey: []}, {bearer: []}]
paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process answers
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/callbacks/{token}":
    parameters: [{name: token, in: path, required: true, schema: {type: string}}]
    post:
      operationId: callback
      summary: Deliver the signal of a URL that callback() gave
      security: []
      requestBody: {description: "The signal's value: JSON, a form or text.", content: {"*/*": {schema: {}}}}
      responses:
        "202": {description: "It is delivered, now or earlier.", content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  /ok:
    get:
      operationId: ok
      summary: The same as /healthz, under LangGraph's name
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  /info:
    get:
      operationId: info
      summary: Which parts of LangGraph's API are served
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, properties: {flags: {type: object}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: ready
      summary: "Whether it reaches its store, and is not stopping"
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
        default: {$ref: "#/components/responses/Error"}
  /openapi.yaml:
    get:
      operationId: describe
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/yaml: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /assistants/search:
    post:
      operationId: searchAssistants
      summary: List deployed graphs
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                graph_id: {type: string}
                name: {type: string, description: A part of the name.}
                metadata: {type: object}
                sort_by: {type: string, enum: [created_at, updated_at, assistant_id, graph_id, name]}
                sort_order: {type: string, enum: [desc, asc], default: desc}
                select: {type: array, items: {type: string}, description: The only keys to return.}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 10}
                offset: {type: integer, minimum: 0}
      responses:
        "200":
          description: A page.
          headers: {X-Pagination-Next: {description: The next page's offset., schema: {type: integer}}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Assistant"}}}}
        default: {$ref: "#/components/responses/Error"}
  /assistants/count:
    post:
      operationId: countAssistants
      summary: Count deployed graphs
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                graph_id: {type: string}
                name: {type: string, description: A part of the name.}
                metadata: {type: object}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: integer}}}}
        default: {$ref: "#/components/responses/Error"}
  "/assistants/{assistant_id}":
    parameters: [{$ref: "#/components/parameters/assistant_id"}]
    get:
      operationId: getAssistant
      summary: Get a deployed graph
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Assistant"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/assistants/{assistant_id}/graph":
    parameters: [{$ref: "#/components/parameters/assistant_id"}]
    get:
      operationId: getGraph
      summary: Get its nodes and edges
      parameters:
        - name: xray
          in: query
          description: Draws the nodes of its subgraphs too, at every level or at so many.
          schema: {oneOf: [{type: boolean}, {type: integer, minimum: 0}]}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Graph"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/assistants/{assistant_id}/schemas":
    parameters: [{$ref: "#/components/parameters/assistant_id"}]
    get:
      operationId: getSchemas
      summary: Get the JSON Schema of its state
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Schemas"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/assistants/{assistant_id}/subgraphs":
    parameters: [{$ref: "#/components/parameters/assistant_id"}]
    get:
      operationId: getSubgraphs
      summary: "Get the schemas of its subgraphs, by their nodes' names joined with |"
      parameters: [{name: recurse, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/Schemas"}}}}}
        default: {$ref: "#/components/responses/Error"}
  "/assistants/{assistant_id}/subgraphs/{namespace}":
    parameters:
      - {$ref: "#/components/parameters/assistant_id"}
      - {name: namespace, in: path, required: true, schema: {type: string}}
    get:
      operationId: getSubgraph
      summary: Get the schemas of one subgraph
      parameters: [{name: recurse, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/Schemas"}}}}}
        default: {$ref: "#/components/responses/Error"}
  /threads:
    post:
      operationId: createThread
      summary: Create a thread
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                thread_id: {type: string, description: By default a new ULID.}
                metadata: {type: object}
                if_exists: {type: string, enum: [raise, do_nothing], default: raise}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        default: {$ref: "#/components/responses/Error"}
  /threads/search:
    post:
      operationId: searchThreads
      summary: List threads
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                metadata: {$ref: "#/components/schemas/Filter"}
                values: {$ref: "#/components/schemas/Filter"}
                ids: {type: array, items: {type: string}}
                status: {$ref: "#/components/schemas/ThreadStatus"}
                sort_by: {type: string, enum: [updated_at, created_at, thread_id, status], default: updated_at}
                sort_order: {type: string, enum: [desc, asc], default: desc}
                select: {type: array, items: {type: string}, description: The only keys to return.}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 10}
                offset: {type: integer, minimum: 0}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Thread"}}}}
        default: {$ref: "#/components/responses/Error"}
  /threads/count:
    post:
      operationId: countThreads
      summary: Count threads
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                metadata: {$ref: "#/components/schemas/Filter"}
                values: {$ref: "#/components/schemas/Filter"}
                ids: {type: array, items: {type: string}}
                status: {$ref: "#/components/schemas/ThreadStatus"}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: integer}}}}
        default: {$ref: "#/components/responses/Error"}
  /threads/prune:
    post:
      operationId: pruneThreads
      summary: Delete those of some threads that exist
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                thread_ids: {type: array, items: {type: string}}
                strategy: {type: string, enum: [delete]}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, properties: {pruned_count: {type: integer}}}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: getThread
      summary: Get a thread
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateThread
      summary: "Set keys of a thread's metadata, and keep the others"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                metadata: {type: object}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        "204": {description: "Done, with the header Prefer: return=minimal."}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteThread
      summary: Delete a thread
      parameters:
        - {name: erase, in: query, schema: {type: boolean, description: Also overwrite its bytes on disk.}}
        - {name: no_undo, in: query, schema: {type: boolean, description: Even if it has work that is not undone.}}
        - {$ref: "#/components/parameters/actor"}
        - {$ref: "#/components/parameters/reason"}
        - {$ref: "#/components/parameters/idempotency_key"}
      responses:
        "200":
          description: It is deleted, and the erasure could not reach every copy.
          content:
            application/json:
              schema:
                type: object
                properties:
                  thread: {type: string}
                  status: {type: string}
                  erased: {type: boolean}
                  unreached:
                    type: array
                    items:
                      type: object
                      properties: {kind: {type: string}, thread: {type: string}, detail: {type: string}}
        "204": {description: Done.}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/copy":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: copyThread
      summary: Fork a thread at its last checkpoint
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Thread"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/state":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: getState
      summary: Get the last checkpoint
      parameters:
        - {name: subgraphs, in: query, schema: {type: boolean}}
        - {name: select, in: query, schema: {type: array, items: {type: string}, description: The only keys to return.}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: updateState
      summary: "Edit the state, and run nothing"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/override"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                values: {$ref: "#/components/schemas/Update"}
                as_node: {type: string}
                checkpoint: {$ref: "#/components/schemas/Checkpoint"}
                checkpoint_id: {type: string}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [checkpoint, configurable]
                properties:
                  checkpoint: {$ref: "#/components/schemas/Checkpoint"}
                  configurable: {$ref: "#/components/schemas/Checkpoint"}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/state/{checkpoint_id}":
    parameters: [{$ref: "#/components/parameters/thread_id"}, {$ref: "#/components/parameters/checkpoint_id"}]
    get:
      operationId: getStateAt
      summary: Get a checkpoint by its ID
      parameters:
        - {name: subgraphs, in: query, schema: {type: boolean}}
        - {name: select, in: query, schema: {type: array, items: {type: string}, description: The only keys to return.}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/state/checkpoint":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: findState
      summary: "Get a checkpoint, of the thread or of a subgraph"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                checkpoint: {$ref: "#/components/schemas/Checkpoint"}
                subgraphs: {type: boolean}
                select: {type: array, items: {type: string}, description: The only keys to return.}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/history":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: getHistory
      summary: "List checkpoints, newest first"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                limit: {type: integer, minimum: 1, default: 10}
                before: {description: "A checkpoint's ID, a checkpoint, or a config that holds one.", nullable: true}
                metadata: {type: object}
                checkpoint: {$ref: "#/components/schemas/Checkpoint"}
                select: {type: array, items: {type: string}, description: The only keys to return.}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/State"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/runs":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: createRun
      summary: Start a run in the background
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/override"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listRuns
      summary: "List runs, newest first"
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 10}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/RunStatus"}}
        - {name: select, in: query, schema: {type: array, items: {type: string}, description: The only keys to return.}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/runs/wait":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: waitRun
      summary: "Start a run, and wait until it stops"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/override"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Final"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/runs/stream":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: streamRun
      summary: "Start a run, and stream it"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/override"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  "/threads/{thread_id}/runs/{run_id}/stream":
    parameters: [{$ref: "#/components/parameters/thread_id"}, {$ref: "#/components/parameters/run_id"}]
    get:
      operationId: joinRunStream
      summary: "Stream a run from its start, or from an event"
      parameters:
        - {name: stream_mode, in: query, schema: {type: array, items: {$ref: "#/components/schemas/StreamMode"}, description: By default the run's own.}}
        - {name: stream_subgraphs, in: query, schema: {type: boolean}}
        - {name: cancel_on_disconnect, in: query, schema: {type: boolean}}
        - {name: checkpoint_id, in: query, schema: {type: string, description: "If it is one of the run's, only what follows it is sent."}}
        - {name: Last-Event-ID, in: header, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  /runs:
    post:
      operationId: createStatelessRun
      summary: Start a run on a new thread in the background
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/wait:
    post:
      operationId: waitStatelessRun
      summary: "Start a run on a new thread, and wait until it stops"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Final"}}}}
        default: {$ref: "#/components/responses/Error"}
  /runs/stream:
    post:
      operationId: streamStatelessRun
      summary: "Start a run on a new thread, and stream it"
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunBody"}}}}
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  /runs/cancel:
    post:
      operationId: cancelRuns
      summary: "Cancel the named runs of a thread, or those with a status in one thread or in all"
      parameters:
        - {name: action, in: query, schema: {type: string, enum: [interrupt, rollback], default: interrupt}}
        - {$ref: "#/components/parameters/actor"}
        - {$ref: "#/components/parameters/reason"}
        - {$ref: "#/components/parameters/idempotency_key"}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                thread_id: {type: string}
                run_ids: {type: array, items: {type: string}}
                status: {type: string, enum: [pending, running, all]}
      responses: {"204": {description: Done.}, default: {$ref: "#/components/responses/Error"}}
  "/runs/{run_id}/join":
    parameters: [{$ref: "#/components/parameters/run_id"}]
    get:
      operationId: joinStatelessRun
      summary: Wait until a run on a new thread stops
      parameters: [{name: cancel_on_disconnect, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Final"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/runs/{run_id}/stream":
    parameters: [{$ref: "#/components/parameters/run_id"}]
    get:
      operationId: joinStatelessRunStream
      summary: "Stream a run on a new thread from its start, or from an event"
      parameters:
        - {name: stream_mode, in: query, schema: {type: array, items: {$ref: "#/components/schemas/StreamMode"}, description: By default the run's own.}}
        - {name: stream_subgraphs, in: query, schema: {type: boolean}}
        - {name: cancel_on_disconnect, in: query, schema: {type: boolean}}
        - {name: checkpoint_id, in: query, schema: {type: string, description: "If it is one of the run's, only what follows it is sent."}}
        - {name: Last-Event-ID, in: header, schema: {type: string}}
      responses: {"200": {$ref: "#/components/responses/Stream"}, default: {$ref: "#/components/responses/Error"}}
  "/threads/{thread_id}/runs/{run_id}":
    parameters: [{$ref: "#/components/parameters/thread_id"}, {$ref: "#/components/parameters/run_id"}]
    get:
      operationId: getRun
      summary: Get a run
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/runs/{run_id}/join":
    parameters: [{$ref: "#/components/parameters/thread_id"}, {$ref: "#/components/parameters/run_id"}]
    get:
      operationId: joinRun
      summary: Wait until a run stops
      parameters: [{name: cancel_on_disconnect, in: query, schema: {type: boolean}}]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Final"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/runs/{run_id}/cancel":
    parameters: [{$ref: "#/components/parameters/thread_id"}, {$ref: "#/components/parameters/run_id"}]
    post:
      operationId: cancelRun
      summary: "Cancel a run, or roll it back"
      parameters:
        - {name: wait, in: query, schema: {type: boolean}}
        - {name: action, in: query, schema: {type: string, enum: [interrupt, rollback], default: interrupt}}
        - {name: reason, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/actor"}
        - {$ref: "#/components/parameters/reason"}
        - {$ref: "#/components/parameters/idempotency_key"}
      responses:
        "202": {description: Done.}
        "204": {description: "Done, when wait is set."}
        default: {$ref: "#/components/responses/Error"}
  /approvals:
    get:
      operationId: listApprovals
      summary: "List the approvals that are open to the caller, oldest first"
      description: "The server's own token lists those open to the name in X-Actor, and without one all."
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 10000}}
        - {name: offset, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/OpenApproval"}}}}
        default: {$ref: "#/components/responses/Error"}
  "/approvals/{approval_id}":
    post:
      operationId: answerApproval
      summary: Answer an approval
      parameters:
        - {name: approval_id, in: path, required: true, description: Its interrupt's ID., schema: {type: string}}
        - {$ref: "#/components/parameters/actor"}
        - {$ref: "#/components/parameters/reason"}
        - {$ref: "#/components/parameters/idempotency_key"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                approved: {type: boolean}
                data: {description: What the approval's form asks for.}
                value: {description: "The whole answer as engine resume takes it, in place of approved and data."}
                reason: {type: string, description: The note.}
                signature: {type: string, description: "Of the answer's statement, as ssh-keygen -Y sign prints it."}
      responses:
        "204": {description: The answer is in the log.}
        default: {$ref: "#/components/responses/Error"}
  /store/items:
    put:
      operationId: putItem
      summary: Store an item
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [namespace, key, value]
              properties:
                namespace: {type: array, items: {type: string}}
                key: {type: string}
                value: {description: Any JSON value., nullable: true}
                index:
                  description: "False, or the fields that searches match."
                  oneOf: [{type: boolean}, {type: array, items: {type: string}}]
                ttl: {oneOf: [{type: number}, {type: string}], description: "Minutes, or a duration with a unit, such as 7d."}
      responses: {"204": {description: Done.}, default: {$ref: "#/components/responses/Error"}}
    get:
      operationId: getItem
      summary: "Get an item, or null"
      parameters:
        - {name: namespace, in: query, required: true, schema: {type: string, description: "Labels joined by dots, or a JSON list."}}
        - {name: key, in: query, required: true, schema: {type: string}}
        - {name: refresh_ttl, in: query, schema: {type: boolean, description: Starts its time to live anew.}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {nullable: true, allOf: [{$ref: "#/components/schemas/Item"}]}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteItem
      summary: Delete an item
      parameters:
        - {name: namespace, in: query, schema: {type: string, description: "As for a get. Or a list, in a JSON body with the key."}}
        - {name: key, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/actor"}
        - {$ref: "#/components/parameters/reason"}
        - {$ref: "#/components/parameters/idempotency_key"}
      responses: {"204": {description: Done.}, default: {$ref: "#/components/responses/Error"}}
  /store/items/search:
    post:
      operationId: searchItems
      summary: Search items
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                namespace_prefix: {type: array, items: {type: string}}
                refresh_ttl: {type: boolean, description: Starts the times to live of the found items anew.}
                filter: {type: object}
                query: {type: string}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 10}
                offset: {type: integer, minimum: 0}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Item"}}
                  ranking: {type: string, enum: [name, cosine, keywords]}
        default: {$ref: "#/components/responses/Error"}
  /store/namespaces:
    post:
      operationId: listNamespaces
      summary: List namespaces
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                prefix: {type: array, items: {type: string}}
                suffix: {type: array, items: {type: string}}
                max_depth: {type: integer, minimum: 1}
                limit: {type: integer, minimum: 1, maximum: 10000, default: 100}
                offset: {type: integer, minimum: 0}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [namespaces]
                properties: {namespaces: {type: array, items: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/events":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: listEvents
      summary: "List the raw events, oldest first"
      parameters:
        - {name: after, in: query, schema: {type: integer, description: An event's seq.}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events:
                    type: array
                    items:
                      type: object
                      required: [type, seq]
                      properties: {type: {type: string}, seq: {type: integer}, digest: {type: string}}
                  next: {type: integer, description: The next page's after., nullable: true}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/diff":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: diff
      summary: Compare two checkpoints
      parameters:
        - {name: from, in: query, required: true, schema: {type: string, description: "A step, a checkpoint's ID, or last."}}
        - {name: to, in: query, required: true, schema: {type: string, description: "A step, a checkpoint's ID, or last."}}
        - {name: to_thread, in: query, schema: {type: string, description: "Another thread, such as a fork."}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                properties:
                  from:
                    type: object
                    properties:
                      thread: {type: string}
                      step: {type: integer}
                      next: {type: array, items: {type: string}}
                  to:
                    type: object
                    properties:
                      thread: {type: string}
                      step: {type: integer}
                      next: {type: array, items: {type: string}}
                  changes:
                    type: array
                    items:
                      type: object
                      properties:
                        field: {type: string}
                        path: {type: string}
                        op: {type: string}
                        from: {description: The old value., nullable: true}
                        to: {description: The new value., nullable: true}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/blame":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: blame
      summary: List the writes that made a field's value
      parameters: [{name: field, in: query, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [step, source]
                  properties:
                    step: {type: integer}
                    source: {type: string}
                    node: {type: string}
                    task: {type: string}
                    actor: {type: string}
                    reason: {type: string}
                    signal: {type: string, description: "The signal that the node took, whose actor and reason these then are."}
                    answered_by: {type: string}
                    time: {type: string, format: date-time}
                    value: {description: What was written., nullable: true}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/verify":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    get:
      operationId: verify
      summary: "Refold the thread, and check every record"
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [ok, faults]
                properties:
                  ok: {type: boolean}
                  faults:
                    type: array
                    items:
                      type: object
                      properties: {thread: {type: string}, step: {type: integer}, cause: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/signal":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: signal
      summary: Deliver an outside event
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties: {name: {type: string}, value: {description: Any JSON value., nullable: true}}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [thread, status]
                properties:
                  thread: {type: string}
                  run: {type: string}
                  status: {type: string, enum: [running, interrupted, failed, cancelled, done]}
                  step: {type: integer}
                  values: {type: object}
                  next: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  "/threads/{thread_id}/cancel":
    parameters: [{$ref: "#/components/parameters/thread_id"}]
    post:
      operationId: cancelThread
      summary: Stop the thread's run, and undo it
      parameters: [{$ref: "#/components/parameters/actor"}, {$ref: "#/components/parameters/reason"}, {$ref: "#/components/parameters/idempotency_key"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                reason: {type: string}
                run_id: {type: string, description: The only run to cancel.}
                no_undo: {type: boolean, description: "Undo nothing, and give up an undo that has begun."}
                wait: {type: boolean, description: Answer once the undo has stopped.}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [thread, status]
                properties:
                  thread: {type: string}
                  run: {type: string}
                  status: {type: string, enum: [running, interrupted, failed, cancelled, done]}
                  step: {type: integer}
                  values: {type: object}
                  undoing: {type: boolean}
                  undone: {type: boolean}
                  next: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    apiKey: {type: apiKey, in: header, name: x-api-key}
    bearer: {type: http, scheme: bearer, description: "The server's token, a user's, or one of the OIDC issuer's."}
  parameters:
    assistant_id:
      name: assistant_id
      in: path
      required: true
      description: A deployed graph's name.
      schema: {type: string}
    thread_id:
      name: thread_id
      in: path
      required: true
      description: "Any UTF-8 text of 1 to 256 bytes, percent-encoded."
      schema: {type: string}
    run_id:
      name: run_id
      in: path
      required: true
      description: As the run's creation gave it.
      schema: {type: string}
    checkpoint_id:
      name: checkpoint_id
      in: path
      required: true
      description: "A step, with or without leading zeros."
      schema: {type: string}
    actor:
      name: X-Actor
      in: header
      description: Who makes the change. It is a claim, and is ignored with a user's token.
      schema: {type: string, default: http}
    reason: {name: X-Reason, in: header, description: Why., schema: {type: string}}
    override:
      name: X-Override
      in: header
      description: Go ahead although the change could pass an approval by. It needs X-Reason, and the role admin.
      schema: {type: boolean}
    idempotency_key:
      name: Idempotency-Key
      in: header
      description: The request's ID. A repeat with a key that the thread or the item has seen lately changes nothing.
      schema: {type: string, maxLength: 1024}
  responses:
    Error: {description: An error., content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Stream:
      description: "Server-sent events, from metadata to end."
      headers:
        Location: {description: "Where to reconnect, with Last-Event-ID.", schema: {type: string}}
        Content-Location: {description: The run., schema: {type: string}}
      content: {text/event-stream: {schema: {type: string}}}
  schemas:
    Error: {type: object, required: [code, message], properties: {code: {type: string}, message: {type: string}}}
    Health: {type: object, required: [ok], properties: {ok: {type: boolean}}}
    OpenApproval:
      type: object
      required: [id, graph, node, value, need, given, signed, since]
      additionalProperties: false
      properties:
        id: {type: string}
        graph: {type: string}
        node: {type: string}
        value: {description: What the approver is shown., nullable: true}
        form: {description: A JSON Schema for an answer's data.}
        group: {type: string}
        need: {type: integer, description: How many must say yes.}
        given: {type: integer, description: How many have.}
        signed: {type: boolean, description: It takes only signed answers.}
        since: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        thread_id: {type: string, description: "Only for a caller who sees the thread, or who must sign."}
    Assistant:
      type: object
      properties:
        assistant_id: {type: string, description: The graph's name.}
        graph_id: {type: string}
        name: {type: string}
        description: {type: string}
        version: {type: integer, description: How often it has been deployed.}
        config: {type: object}
        context: {type: object}
        metadata: {type: object}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    Graph:
      type: object
      required: [nodes, edges]
      properties:
        nodes:
          type: array
          items:
            type: object
            required: [id]
            properties:
              id: {type: string}
              type: {type: string}
              data: {description: The node's name and kind., nullable: true}
        edges:
          type: array
          items:
            type: object
            required: [source, target]
            properties: {source: {type: string}, target: {type: string}, conditional: {type: boolean}}
    Schemas:
      type: object
      required: [graph_id, state_schema]
      properties:
        graph_id: {type: string}
        state_schema: {type: object}
        input_schema: {type: object}
        output_schema: {type: object}
        config_schema: {type: object, nullable: true}
        context_schema: {type: object, nullable: true}
    Interrupt:
      type: object
      required: [id]
      properties:
        id: {type: string}
        value: {description: The question., nullable: true}
        approval: {type: object, description: "Of an approval: its rules, and the answers so far."}
    Thread:
      type: object
      properties:
        thread_id: {type: string}
        status: {$ref: "#/components/schemas/ThreadStatus"}
        metadata: {type: object}
        values: {type: object}
        interrupts:
          type: object
          description: By task.
          additionalProperties: {type: array, items: {$ref: "#/components/schemas/Interrupt"}}
        config: {type: object}
        context: {type: object}
        error: {type: object, properties: {error: {type: string}, message: {type: string}}, nullable: true}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        state_updated_at: {type: string, format: date-time}
    Filter: {type: object, description: "A filter: values to equal, or $eq, $ne, $gt, $gte, $lt and $lte."}
    ThreadStatus: {type: string, enum: [idle, busy, interrupted, error]}
    Checkpoint:
      type: object
      properties:
        thread_id: {type: string}
        checkpoint_ns: {type: string, description: "Empty, or node:task for a subgraph."}
        checkpoint_id: {type: string, description: "The step, in 12 digits. -00000000001 has the starting values."}
        checkpoint_map: {type: object, nullable: true}
      nullable: true
    Task:
      type: object
      required: [id, name]
      properties:
        id: {type: string}
        name: {type: string}
        error: {type: string, nullable: true}
        interrupts: {type: array, items: {$ref: "#/components/schemas/Interrupt"}}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        state: {type: object, description: "A subgraph's State, if it was asked for.", nullable: true}
        result: {description: Its update., nullable: true}
    State:
      type: object
      properties:
        values: {type: object}
        next: {type: array, items: {type: string}}
        tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
        interrupts: {type: array, items: {$ref: "#/components/schemas/Interrupt"}}
        metadata:
          type: object
          properties:
            source: {type: string, enum: [input, loop, update, fork]}
            step: {type: integer}
            run_id: {type: string, description: The run or the edit that made it.}
            actor: {type: string}
            reason: {type: string}
        created_at: {type: string, format: date-time, nullable: true}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        parent_checkpoint: {$ref: "#/components/schemas/Checkpoint"}
    Update:
      description: "Writes by field, or a list of [field, value] pairs."
      oneOf:
        - {type: object}
        - {type: array, items: {type: array, items: {description: "A field, then its value.", nullable: true}}}
      nullable: true
    Strategy: {type: string, enum: [enqueue, reject, interrupt, rollback], default: enqueue}
    StreamMode: {type: string, enum: [values, updates, custom, tasks, checkpoints, messages-tuple, tools, debug]}
    RunStatus: {type: string, enum: [pending, running, success, error, timeout, interrupted]}
    Run:
      type: object
      properties:
        run_id: {type: string}
        thread_id: {type: string}
        assistant_id: {type: string}
        status: {$ref: "#/components/schemas/RunStatus"}
        metadata: {type: object}
        multitask_strategy: {$ref: "#/components/schemas/Strategy"}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
    RunBody:
      type: object
      required: [assistant_id]
      properties:
        assistant_id: {type: string}
        input: {type: object, description: "Without it, the thread goes on from where it stands.", nullable: true}
        command:
          type: object
          properties:
            resume: {description: "An answer, or answers by interrupt ID.", nullable: true}
            update: {$ref: "#/components/schemas/Update"}
            goto: {description: "A node, an object with node and input, or a list of those. They replace the scheduled tasks."}
        config:
          type: object
          properties:
            configurable: {type: object, description: Joins the context.}
            metadata: {type: object, description: Joins the run's.}
            tags: {description: "Ignored, as are run_name, run_id, max_concurrency and callbacks."}
            recursion_limit: {type: integer, minimum: 1, description: "The most supersteps of this run, in place of the graph's max_steps."}
        interrupt_before: {$ref: "#/components/schemas/Breakpoints"}
        interrupt_after: {$ref: "#/components/schemas/Breakpoints"}
        context: {type: object, description: What nodes read as task.context. Keys that start with __ are dropped.}
        metadata: {type: object}
        checkpoint: {$ref: "#/components/schemas/Checkpoint"}
        checkpoint_id: {type: string, description: The thread is rewound to it first.}
        multitask_strategy: {$ref: "#/components/schemas/Strategy"}
        if_not_exists: {type: string, enum: [reject, create], default: reject}
        stream_mode:
          oneOf:
            - {$ref: "#/components/schemas/StreamMode"}
            - {type: array, items: {$ref: "#/components/schemas/StreamMode"}}
        stream_subgraphs: {type: boolean}
        stream_resumable: {type: boolean, description: Every stream is.}
        on_disconnect: {type: string, enum: [continue, cancel], default: continue}
        on_completion:
          type: string
          enum: [delete, keep, complete, continue]
          description: For the thread of a stateless run.
        durability: {type: string, enum: [sync, async, exit], description: Every run is sync.}
        checkpoint_during: {type: boolean, description: Every step is a checkpoint.}
        strict_resume: {type: boolean, description: Every resume is.}
        after_seconds: {type: number, minimum: 0, description: The run is pending for so long.}
        webhook: {type: string, description: A URL that is posted to when the run stops. Its host must be allowed.}
        raise_error: {description: "Ignored, as are feedback_keys, langsmith_tracer and namespace."}
    Breakpoints:
      description: Nodes at which this run stops, besides the graph's own breakpoints; * is every node.
      oneOf:
        - {type: string}
        - {type: array, items: {type: string}}
    Final:
      type: object
      description: "The values, with any open interrupts as __interrupt__; or __error__, with error and message."
    Item:
      type: object
      required: [namespace, key]
      properties:
        namespace: {type: array, items: {type: string}}
        key: {type: string}
        value: {description: Any JSON value., nullable: true}
        revision: {type: integer}
        score: {type: number}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}
        expires_at: {type: string, format: date-time}
