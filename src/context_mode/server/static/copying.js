/* A button that copies a text. */

const SHOWN_MS = 1500;

export function copiesOnClick(node, textToCopy) {
  const label = node.textContent;
  node.hidden = !navigator.clipboard; // there is none on plain HTTP, beyond loopback
  node.onclick = async () => {
    await navigator.clipboard.writeText(textToCopy());
    node.textContent = "Copied";
    setTimeout(() => (node.textContent = label), SHOWN_MS);
  };
}
