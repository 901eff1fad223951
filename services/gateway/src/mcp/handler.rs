//! MCP's requests, each handed to the surface or passed through.
#![expect(deprecated, reason = "clients of the older era still subscribe and set log levels")]

use std::sync::{Arc, OnceLock};

use deedlog_config::Surface;
use deedlog_events::origin::Client;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{Peer, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::answering::ANSWERING;
use super::exchange::{Exchange, ParkedCalls, is_modern};
use super::notices::Watch;
use super::typed::typed;
use super::whole::pack;
use crate::upstream::Offer;
use crate::{Caller, Gateway, LiveGateway, Trace};

type Context = RequestContext<RoleServer>;

/// One client's session, or one request in the newer era.
pub struct Handler {
    live: Arc<LiveGateway>,
    /// Fixed on stdio. Over HTTP each request brings its own.
    launched_as: Option<Caller>,
    /// Whose session this is, so that another key cannot take it over.
    owner: OnceLock<String>,
    parked: Arc<ParkedCalls>,
    watch: Watch,
}

impl Handler {
    pub(super) fn new(
        live: Arc<LiveGateway>,
        launched_as: Option<Caller>,
        parked: Arc<ParkedCalls>,
    ) -> Self {
        Self { live, launched_as, owner: OnceLock::new(), parked, watch: Watch::default() }
    }

    fn caller(&self, extensions: &Extensions) -> Result<Caller, ErrorData> {
        let of_request = || extensions.get::<http::request::Parts>()?.extensions.get::<Caller>();
        let is_owner = |caller: &&Caller| {
            *self.owner.get_or_init(|| caller.principal.name.clone()) == caller.principal.name
        };
        let caller = self.launched_as.as_ref().or_else(of_request).filter(is_owner);
        caller
            .cloned()
            .ok_or_else(|| ErrorData::invalid_request("this session is another key's", None))
    }

    fn is_direct(&self) -> bool {
        self.live.current().config.settings.surface == Surface::Direct
    }

    fn exchange<'a>(
        &'a self,
        context: &'a Context,
        input_responses: Option<InputResponses>,
        request_state: Option<String>,
    ) -> Result<Exchange<'a>, ErrorData> {
        let of_headers =
            || Trace::of_headers(&context.extensions.get::<http::request::Parts>()?.headers);
        let trace = Trace::of_meta(&context.meta).or_else(of_headers);
        let mut caller = self.caller(&context.extensions)?.traced(trace);
        caller.is_coding_agent =
            context.client_info().is_some_and(|it| Client::named_by(&it.name).is_some());
        Ok(Exchange {
            gateway: self.live.current(),
            caller,
            context,
            parked: &self.parked,
            passes_through: self.is_direct(),
            input_responses,
            request_state,
        })
    }

    /// An item that is no `Item` costs only itself.
    async fn list<List: DeserializeOwned, Item: DeserializeOwned>(
        &self,
        context: &Context,
        method: &str,
        key: &str,
    ) -> Result<List, ErrorData> {
        let caller = self.caller(&context.extensions)?;
        let mut items = self.live.current().list_upstream(&caller, method, key).await;
        items.retain(|item| typed::<Item>(item).is_ok());
        typed(&json!({ key: items }))
    }

    /// Only a gateway's one client has a say in what all its calls may reach.
    async fn ask_for_roots(&self, client: &Peer<RoleServer>) {
        let roots = self.live.current().upstreams.roots().clone();
        if matches!(roots.offer(), Offer::Expected | Offer::Listed(_)) {
            let answer = client.send_request(ServerRequest::ListRootsRequest(Default::default()));
            roots.take_answer(json!(answer.await.ok()));
        }
    }

    fn listed_tool(&self, caller: &Caller, name: &str) -> Option<Tool> {
        let catalog = self.live.current().catalog();
        let tool = catalog.by_direct_name(caller, name).filter(|_| self.is_direct())?;
        typed(&tool.definition()).ok().filter(|_| tool.is_usable_by(caller))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> InitializeResult {
        self.live.current().own_info()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let mut info = self.negotiate_initialize(&request)?;
        context.peer.set_peer_info(request);
        let caller = self.caller(&context.extensions)?;
        info.instructions = self.live.current().instructions_for(&caller).await;
        Ok(info)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        let caller = self.caller(&context.extensions)?;
        info.instructions = self.live.current().instructions_for(&caller).await;
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn on_roots_list_changed(&self, context: NotificationContext<RoleServer>) {
        self.ask_for_roots(&context.peer).await;
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let Ok(caller) = self.caller(&context.extensions)
            && self.is_direct()
        {
            self.watch.tell_session(&self.live.current(), caller, context.peer.clone());
        }
        self.ask_for_roots(&context.peer).await;
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.live.current().list_tools(&self.caller(&context.extensions)?).await;
        Ok(ListToolsResult::with_all_items(
            tools.iter().filter_map(|tool| typed(tool).ok()).collect(),
        ))
    }

    /// rmcp checks a request's parameter headers against this.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        ANSWERING.try_with(|caller| self.listed_tool(caller, name)).ok()?
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request.name;
        let arguments = request.arguments.unwrap_or_default();
        let call = |gateway: Arc<Gateway>, caller: Caller, link| {
            let name = name.clone();
            let arguments = arguments.clone();
            async move { gateway.call_on_surface(&caller, &name, arguments, link).await }
        };
        let mut result = self
            .exchange(&context, request.input_responses, request.request_state)?
            .run(call)
            .await?;
        if result["resultType"] == "input_required" {
            return typed(&result).map(CallToolResponse::InputRequired);
        }
        // The first TypeScript SDK holds even an error to the tool's output schema, and would hide ours.
        let caller = self.caller(&context.extensions)?;
        let hides_error = result["_meta"]["deedlog"]["code"].is_string()
            && self.listed_tool(&caller, &name).is_some_and(|tool| tool.output_schema.is_some());
        if !is_modern(&context) && (hides_error || !result["structuredContent"].is_object()) {
            result.as_object_mut().map(|members| members.shift_remove("structuredContent"));
        }
        pack("content", result, |it: &mut CallToolResult| &mut it.meta).map(Into::into)
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list::<_, Resource>(&context, "resources/list", "resources").await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list::<_, ResourceTemplate>(&context, "resources/templates/list", "resourceTemplates")
            .await
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list::<_, Prompt>(&context, "prompts/list", "prompts").await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = move |gateway: Arc<Gateway>, caller: Caller, link| {
            let uri = request.uri.clone();
            async move { gateway.read_resource(&caller, &uri, link).await }
        };
        let result = self
            .exchange(&context, request.input_responses, request.request_state)?
            .run(read)
            .await?;
        if result["resultType"] == "input_required" {
            typed(&result).map(ReadResourceResponse::InputRequired)
        } else {
            pack("contents", result, |it: &mut ReadResourceResult| &mut it.meta)
                .map(ReadResourceResponse::Complete)
        }
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let params =
            json!({ "name": request.name, "arguments": request.arguments.unwrap_or_default() });
        let get = move |gateway: Arc<Gateway>, caller: Caller, link| {
            let params = params.clone();
            async move { gateway.about_prompt(&caller, "prompts/get", params, "/name", link).await }
        };
        let result = self
            .exchange(&context, request.input_responses, request.request_state)?
            .run(get)
            .await?;
        if result["resultType"] == "input_required" {
            typed(&result).map(GetPromptResponse::InputRequired)
        } else {
            pack("messages", result, |it: &mut GetPromptResult| &mut it.meta)
                .map(GetPromptResponse::Complete)
        }
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        typed(
            &self
                .live
                .current()
                .complete(&self.caller(&context.extensions)?, json!(request))
                .await?,
        )
    }

    async fn set_level(
        &self,
        request: SetLevelRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.live
            .current()
            .set_log_level(&self.caller(&context.extensions)?, json!({ "level": request.level }))
            .await;
        Ok(())
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.watch
            .subscribe(&self.live.current(), &self.caller(&context.extensions)?, request.uri)
            .await
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.watch.unsubscribe(&request.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let caller = self.caller(&context.request_context().extensions)?;
        Watch::tell_listener(self.live.current(), caller, context).await;
        Ok(())
    }
}
