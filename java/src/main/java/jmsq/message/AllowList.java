package jmsq.message;

import java.io.InvalidObjectException;
import java.io.ObjectInputFilter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;

/** The classes that a received ObjectMessage may hold. It is immutable. */
public final class AllowList {
  private static final String VALUES_AND_COLLECTIONS =
      "java.lang.*;java.math.*;java.time.*;java.util.*;java.sql.Date;java.sql.Time;java.sql.Timestamp;";

  /** What a channel of Spring Integration's puts around a payload. */
  private static final String SPRING_MESSAGES =
      "org.springframework.messaging.MessageHeaders;"
          + "org.springframework.messaging.support.GenericMessage;"
          + "org.springframework.messaging.support.MessageHeaderAccessor$MutableMessageHeaders;"
          + "org.springframework.integration.support.MutableMessage;"
          + "org.springframework.integration.support.MutableMessageHeaders;"
          + "org.springframework.integration.history.MessageHistory;"
          + "org.springframework.integration.history.MessageHistory$Entry;";

  private static final int MAX_DEPTH = 100;

  /** A hash table may be this many times longer than the bytes that fill it. */
  private static final int MAX_ARRAY_PER_BYTE = 8;

  // How many elements a body's collections may have in all, counting one wherever it is referred
  // to.
  private static final long FREE_STEPS = 1_000_000;
  private static final long STEPS_PER_BYTE = 16;

  private final ObjectInputFilter classes;

  /**
   * Adds patterns in the syntax of {@link ObjectInputFilter.Config#createFilter}, or none for null,
   * in front of the JDK's values and collections.
   */
  public AllowList(String patterns) {
    String own = patterns == null ? "" : patterns.strip().replaceAll("\\s*[;,]\\s*", ";");
    classes =
        ObjectInputFilter.Config.createFilter(
            own + ";" + VALUES_AND_COLLECTIONS + SPRING_MESSAGES + "!*");
  }

  Check check(int bodyLength) {
    return new Check(bodyLength);
  }

  /** The filter for one body, which remembers why it refused. */
  final class Check implements ObjectInputFilter {
    private final long maxArrayLength;
    private final Set<Object> path = Collections.newSetFromMap(new IdentityHashMap<>());
    private long stepsLeft;
    private String refusal;

    private Check(long bodyLength) {
      maxArrayLength = bodyLength * MAX_ARRAY_PER_BYTE;
      stepsLeft = FREE_STEPS + bodyLength * STEPS_PER_BYTE;
    }

    /**
     * Walks an object that has just been read, as its hashCode would. A few bytes of collections
     * that share their elements can make that take for ever, and a set calls it on what it reads.
     */
    void weigh(Object read) throws InvalidObjectException {
      if (--stepsLeft < 0) {
        refusal =
            "its collections refer to each other so often that reading it would take too long.";
        throw new InvalidObjectException(refusal);
      }
      Collection<?> parts = partsOf(read);
      if (parts != null && path.add(read)) {
        for (Object part : parts) {
          weigh(part);
        }
        path.remove(read);
      }
    }

    /** Other classes are the application's, and their methods may not work this early. */
    private static Collection<?> partsOf(Object read) {
      if (read == null || read.getClass().getClassLoader() != null) {
        return null;
      }
      try {
        if (read instanceof Map<?, ?> map) {
          return new ArrayList<>(map.entrySet());
        }
        if (read instanceof Map.Entry<?, ?> entry) {
          return Arrays.asList(entry.getKey(), entry.getValue());
        }
        return read instanceof Collection<?> elements ? new ArrayList<>(elements) : null;
      } catch (RuntimeException e) {
        return null; // it is part of a cycle, and is still being read
      }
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
