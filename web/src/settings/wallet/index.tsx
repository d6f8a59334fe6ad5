import "./wallet.css";
import type { WalletPage } from "../../protocol";
import { Copy } from "../../text/Copy";
import { Problem } from "../../ui";
import { Outcome, Section, usePage } from "../parts";
import { Addresses, SavedAddresses } from "./Addresses";
import { Balances } from "./Balances";
import { Ledger } from "./Ledger";
import { Limits, Networks, Sites } from "./Policy";
import { PATH } from "./shared";

const WAYS_IN = { "talos wallet create": "Makes a new wallet", "talos wallet import": "Takes a phrase that you have" };

export function Wallet() {
  const page = usePage<WalletPage>(PATH);
  const { data } = page;
  const policy = data?.policy;
  return (
    <>
      {data && (
        <>
          {data.problems.map((text) => <Problem key={text} text={text} />)}
          {!data.exists && <NoWallet />}
          {data.addresses && <Addresses addresses={data.addresses} />}
          {data.addresses && data.chains.length > 0 && <Balances chains={data.chains} />}
          {policy && (
            <>
              <Limits policy={policy} used={data.used} page={page} />
              <Sites policy={policy} page={page} />
              <Networks policy={policy} chains={data.chains} page={page} />
              <SavedAddresses policy={policy} page={page} />
            </>
          )}
          <Ledger known={data.problems} onSettled={page.tell} />
        </>
      )}
      <Outcome page={page} />
    </>
  );
}

function NoWallet() {
  return (
    <Section title="There is no wallet yet">
      <p class="muted small">Its secret phrase never passes through this window. Run one of these in a terminal, then open this page again.</p>
      <ul class="list">
        {Object.entries(WAYS_IN).map(([command, about]) => (
          <li key={command}>
            <div class="grow"><code>{command}</code><p class="muted small">{about}</p></div>
            <Copy text={command} label={`Copy ${command}`} />
          </li>
        ))}
      </ul>
    </Section>
  );
}
