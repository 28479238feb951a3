package jmsq.client;

import java.util.Arrays;
import java.util.Base64;
import javax.transaction.xa.XAException;
import javax.transaction.xa.Xid;

/**
 * Writes a branch's Xid as the id of a prepared transaction, and reads it back. That is a stored
 * format. It has a prefix, and none of the underscores by which the JDBC driver knows its own.
 */
final class Xids {
  static final String PREFIX = "jmsq.";

  private record Recovered(int format, byte[] global, byte[] branch) implements Xid {
    @Override
    public int getFormatId() {
      return format;
    }

    @Override
    public byte[] getGlobalTransactionId() {
      return global.clone();
    }

    @Override
    public byte[] getBranchQualifier() {
      return branch.clone();
    }

    @Override
    public boolean equals(Object other) {
      return other instanceof Xid xid
          && format == xid.getFormatId()
          && Arrays.equals(global, xid.getGlobalTransactionId())
          && Arrays.equals(branch, xid.getBranchQualifier());
    }

    @Override
    public int hashCode() {
      return 31 * Arrays.hashCode(global) + Arrays.hashCode(branch);
    }

    @Override
    public String toString() {
      return write(format, global, branch);
    }
  }

  private Xids() {}

  static String idOf(Xid xid) throws XAException {
    byte[] global = xid == null ? null : xid.getGlobalTransactionId();
    byte[] branch = xid == null ? null : xid.getBranchQualifier();
    if (global == null
        || branch == null
        || global.length > Xid.MAXGTRIDSIZE
        || branch.length > Xid.MAXBQUALSIZE) {
      throw XaErrors.of(XAException.XAER_INVAL, "An Xid needs two parts of at most 64 bytes each.");
    }
    return write(xid.getFormatId(), global, branch);
  }

  /** Gives null for an id that is not in this format. */
  static Xid read(String id) {
    String[] parts = id.split("\\.", -1);
    try {
      Base64.Decoder decoder = Base64.getDecoder();
      return parts.length != 4
          ? null
          : new Recovered(
              Integer.parseInt(parts[1]), decoder.decode(parts[2]), decoder.decode(parts[3]));
    } catch (IllegalArgumentException e) {
      return null;
    }
  }

  private static String write(int format, byte[] global, byte[] branch) {
    Base64.Encoder encoder = Base64.getEncoder().withoutPadding();
    return PREFIX
        + format
        + "."
        + encoder.encodeToString(global)
        + "."
        + encoder.encodeToString(branch);
  }
}
