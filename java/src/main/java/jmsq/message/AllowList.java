package jmsq.message;

import java.io.ObjectInputFilter;

/** The classes that a received ObjectMessage may hold. It is immutable. */
public final class AllowList {
  private static final String VALUES_AND_COLLECTIONS =
      "java.lang.*;java.math.*;java.time.*;java.util.*;java.sql.Date;java.sql.Time;java.sql.Timestamp;!*";
  private static final int MAX_DEPTH = 100;

  /** A hash table may be this many times longer than the bytes that fill it. */
  private static final int MAX_ARRAY_PER_BYTE = 8;

  private final ObjectInputFilter classes;

  /**
   * Adds patterns in the syntax of {@link ObjectInputFilter.Config#createFilter}, or none for null,
   * in front of the JDK's values and collections.
   */
  public AllowList(String patterns) {
    String own = patterns == null ? "" : patterns.strip().replaceAll("\\s*[;,]\\s*", ";");
    classes = ObjectInputFilter.Config.createFilter(own + ";" + VALUES_AND_COLLECTIONS);
  }

  Check check(int bodyLength) {
    return new Check((long) bodyLength * MAX_ARRAY_PER_BYTE);
  }

  /** The filter for one body, which remembers why it refused. */
  final class Check implements ObjectInputFilter {
    private final long maxArrayLength;
    private String refusal;

    private Check(long maxArrayLength) {
      this.maxArrayLength = maxArrayLength;
    }

    String refusal() {
      return refusal;
    }

    @Override
    public Status checkInput(FilterInfo found) {
      if (found.depth() > MAX_DEPTH) {
        refusal = "it is nested more than " + MAX_DEPTH + " deep.";
      } else if (found.arrayLength() > maxArrayLength) {
        refusal = "it claims an array that is longer than the message.";
      } else if (classes.checkInput(found) == Status.REJECTED) {
        refusal =
            found.serialClass()
                + " is not allowed. If you trust it, name it in JmsqConnectionFactory.setAllowedClasses, or in the system property jmsq.allowedClasses.";
      }
      return refusal == null ? Status.ALLOWED : Status.REJECTED;
    }
  }
}
