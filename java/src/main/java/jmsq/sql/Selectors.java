package jmsq.sql;

import jakarta.jms.InvalidSelectorException;

/** Prepares selectors for the server, which parses them. */
public final class Selectors {
  private Selectors() {}

  /** The selector, or null if it filters nothing out. */
  public static String normalize(String selector) throws InvalidSelectorException {
    if (selector != null && selector.indexOf('\0') >= 0) {
      throw new InvalidSelectorException("A selector cannot contain the character NUL.");
    }
    return selector == null || selector.isBlank() ? null : selector;
  }

  /**
   * Narrows a selector. One such as {@code a) OR (b} would escape from its parentheses; it is
   * returned as it is, for the server to refuse.
   */
  public static String and(String selector, String condition) {
    if (selector == null) {
      return condition;
    }
    return isBalanced(selector) ? "(" + selector + ") AND " + condition : selector;
  }

  private static boolean isBalanced(String selector) {
    int depth = 0;
    char quote = 0;
    for (char c : selector.toCharArray()) {
      if (quote != 0) {
        quote = c == quote ? 0 : quote;
      } else if (c == '\'' || c == '`') {
        quote = c;
      } else if (c == '(') {
        depth++;
      } else if (c == ')' && --depth < 0) {
        return false;
      }
    }
    return depth == 0 && quote == 0;
  }
}
