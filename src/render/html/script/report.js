// The page of `report`.

const hasSnippets = data.snippets.length > 0;
const hasForms = data.forms.length > 0 || !hasSnippets;

explain({ ...(hasSnippets && { Snippets: SNIPPET_TERMS }), ...portTerms() });
start([hasForms && formsView(data.forms), hasSnippets && snippetsView(data.snippets)].filter(isPresent));
