// An OpenID Connect issuer on loopback. Whoever signs in is named by their groups: "leads+staff" is in both.
const { createServer } = require("node:http");
const { pathToFileURL } = require("node:url");

const [folder, redirect] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1", async () => {
  const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider", { paths: [folder] })));
  const address = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(address, {
    clients: [{ client_id: "monitor", client_secret: "secret", redirect_uris: [redirect] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    conformIdTokenClaims: false,
    features: { devInteractions: { enabled: false } },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: `${id}@example.com`, email_verified: true, groups: id.split("+") }),
    }),
  });
  const answer = provider.callback();
  server.on("request", async (request, reply) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, reply);
    const accountId = new URL(request.url, address).searchParams.get("as");
    if (!accountId) return reply.end("Who are you?");
    const grant = new provider.Grant({ accountId, clientId: "monitor" });
    grant.addOIDCScope("openid email groups");
    await provider.interactionFinished(request, reply, { login: { accountId }, consent: { grantId: await grant.save() } });
  });
  console.log(`Issuer at ${address}`);
});
